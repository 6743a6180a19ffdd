"""What people call their text and label columns."""

import re
import unicodedata

SPLITS = frozenset({"train", "test", "dev", "val", "valid", "validation"})

_TEXT = re.compile(
    """texts?|reviews?|reviewtext|body|content|comments?|sentences?|tweets?|message|feedback
    |document|phrase|opinion|texte|avis|commentaire|texto|testo|tekst|teks|coment[aá]rio|reseña
    |recensione|kommentar|rezension|ulasan|komentar|yorum|metin|текст|отзыв|评论|文本|内容|本文
    |レビュー|리뷰""",
    re.VERBOSE,
)
_LABEL = re.compile(
    """labels?|class|sentiment|polarity|target|y|ratings?|stars?|score|overall|feedback|liked
    |recommended|klasse|sterne|classe|etiqueta|etiket|sentimi?ento|sentimen|duygu|оценка|标签|评分
    |評価""",
    re.VERBOSE,
)
_REVIEWS = re.compile("reviews?list|reviews|comments|tweets|feedbacks?|texts|messages|posts")
_DATE = re.compile(
    r"""\b(dates?|(date)?time|timestamp|created|updated|posted|published|when|(week)?day|week|month
    |quarter|year|datum|dato|fecha|tarih|tanggal|ngày|дата|تاریخ|تاريخ)\b|\ (at|on)$
    |^data\b|日期|时间|日付|날짜|วันที่""",
    re.VERBOSE,
)
_COUNT_OR_ID = re.compile(
    r"""\b(ids?|uuid|index|key|no|nr|num(ber)?|asin|sku|isbn|zip|(post|zip)?code|postal|plz|phone
    |version|build|page|counts?|total|likes|(up|down)?votes|helpful(ness)?|useful|funny|cool|thumbs
    |retweets|favou?rites|replies|shares|views|followers|length|age|price|quantity|anzahl)\b|数$""",
    re.VERBOSE,
)
_NAME_OR_PLACE = re.compile(
    """(user|nick|sur)?names?|author|reviewer|address|street|city|town|location|country|categor(y|ies)
    |nom|adresse|ville|nombre|nome|direcci[oó]n|ciudad|naam|nama|alamat|isim|adres|имя|название|адрес
    |店名|名称|姓名|名前|地址|住所|이름|주소""",
    re.VERBOSE,
)
_REPLY = re.compile(
    r"""(?<!\S)(repl(y|ie[sd])|translat|übersetz|tradu[cz]|перевод|developer|owner|seller|merchant)
    |回复|翻译|返信|翻訳""",
    re.VERBOSE,
)
_DIALOGUE = re.compile(r"(?<!\S)(answer|response|question|antwort|réponse|r[ei]sp(ue|o)sta|ответ)")


def name_key(name: str) -> str:
    """A key that is the same for names that differ only in case, spacing or underscores.

    Args:
        name: A column's name.
    """
    name = unicodedata.normalize("NFKC", name)
    return " ".join(name.replace("_", " ").casefold().split())


def is_text_name(name: str) -> bool:
    """Whether the name is that of a text. Its last word decides: `review_text`, not `reviewId`.

    Args:
        name: A column's name.
    """
    return bool(_TEXT.fullmatch(_last_word(name)))


def is_reviews_name(name: str) -> bool:
    """Whether the name is that of a list whose items are whole texts, such as `comments`.

    Args:
        name: A key in a JSON record.
    """
    return bool(_REVIEWS.fullmatch(_last_word(name)))


def is_label_name(name: str) -> bool:
    """Whether the name is that of a label, such as `star_rating` or `Class Index`.

    Args:
        name: A column's name.
    """
    if _words(name)[-2:] in (["class", "index"], ["class", "id"], ["label", "id"]):
        return True
    return bool(_LABEL.fullmatch(_last_word(name)))


def is_date_name(name: str) -> bool:
    """Whether the name is that of a date or a time, such as `created_at`.

    Args:
        name: A column's name.
    """
    return bool(_DATE.search(" ".join(_words(name))))


def is_count_or_id_name(name: str) -> bool:
    """Whether the name is that of a count, an id or a code, such as `helpful_votes` or `sku`.

    Args:
        name: A column's name.
    """
    return bool(_COUNT_OR_ID.search(" ".join(_words(name)))) and not is_date_name(name)


def is_name_or_place_name(name: str) -> bool:
    """Whether the column says who or where, such as `business_name` or `Street Address`.

    Args:
        name: A column's name.
    """
    is_question = "?" in name or len(_words(name)) > 3  # As "What do you think of our location".
    return bool(_NAME_OR_PLACE.fullmatch(_last_word(name))) and not is_question


def is_title_name(name: str) -> bool:
    """Whether the name is that of a review's title.

    Args:
        name: A column's name.
    """
    return _last_word(name) in ("title", "headline", "subject", "summary")


def is_reply_name(name: str) -> bool:
    """Whether the name is that of a reply to a review, or of its translation.

    Args:
        name: A column's name.
    """
    return bool(_REPLY.search(" ".join(_words(name))))


def may_be_reply_name(name: str) -> bool:
    """As `is_reply_name`, but also true of names such as "answer".

    An answer is a reply in a shop's export, but the text itself in a survey.

    Args:
        name: A column's name.
    """
    return is_reply_name(name) or bool(_DIALOGUE.search(" ".join(_words(name))))


def is_usual_name(name: str) -> bool:
    """Whether `name` is far likelier a column's name than a short review such as "Five stars".

    Args:
        name: A cell that may belong to a header.
    """
    if len(name) > 40:
        return False
    words = name_key(name).replace("-", " ").split()
    if re.fullmatch(r"\w+([./]\w+)*", name.strip()):
        return is_text_name(name) or (is_label_name(name) and len(name.strip()) > 1)
    return 0 < len(words) <= 2 and all(_TEXT.fullmatch(w) or _LABEL.fullmatch(w) for w in words)


def _last_word(name: str) -> str:
    words = _words(name)
    return words[-1] if words else ""


def _words(name: str) -> list[str]:
    """The name's words in lower case. `reviewText` has two."""
    return re.findall(r"[^\W_]+", name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
