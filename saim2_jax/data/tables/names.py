"""What people call their text and label columns."""

import re
import unicodedata

_TEXT = frozenset(
    re.findall(
        r"\w+",
        """text texts review reviews reviewtext body content comment comments sentence sentences
        tweet tweets message feedback document phrase opinion texte avis commentaire texto testo
        tekst teks comentario comentário reseña recensione kommentar rezension ulasan komentar yorum
        metin текст отзыв 评论 文本 内容 本文 レビュー 리뷰""",
    )
)
_LABEL = frozenset(
    re.findall(
        r"\w+",
        """label labels class sentiment polarity target y rating ratings star stars score overall
        feedback liked recommended klasse sterne classe etiqueta etiket sentimiento sentimento
        sentimen duygu оценка 标签 评分 評価""",
    )
)


def name_key(name: str) -> str:
    """The same for names that differ only in case, spacing or underscores."""
    name = unicodedata.normalize("NFKC", name)
    return " ".join(name.replace("_", " ").casefold().split())


def is_text_name(name: str) -> bool:
    return _last_word(name) in _TEXT


def is_label_name(name: str) -> bool:
    return _last_word(name) in _LABEL


def is_usual_name(name: str) -> bool:
    """Whether `name` is far likelier a column's name than a short review such as "Five stars"."""
    if len(name) > 40:
        return False
    words = name_key(name).replace("-", " ").split()
    if re.fullmatch(r"\w+([./]\w+)*", name.strip()):
        return is_text_name(name) or (is_label_name(name) and len(name.strip()) > 1)
    return 0 < len(words) <= 2 and all(word in _TEXT or word in _LABEL for word in words)


def _last_word(name: str) -> str:
    """It says what a column holds: `review_text` a text, `review_title` and `reviewId` not."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return name_key(words[-1]) if words else ""
