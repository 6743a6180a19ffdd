import hypothesis
import pytest
from hypothesis import strategies

from saim2_jax.errors import InputError
from saim2_jax.io.tables.writing import FORMATS, write_table
from saim2_jax.io.theme_lists import as_block, theme_list

EXPECTED = {"Delivery": ["late", "never arrived", "It came late, and wet."], "Price": ["Price"]}


@pytest.mark.parametrize(
    "content",
    [
        'theme,words\nDelivery,"late, never arrived"\nDelivery,"It came late, and wet."\nPrice,\n',
        "Words;Theme\nlate, never arrived;Delivery\n\nIt came late, and wet.; delivery \n;Price\n",
        "Our themes\n\nTHEMES\tword\tnote\nDelivery\tlate; never arrived,\tx\nDelivery\tlate\t\n"
        "Delivery\tIt came late, and wet.\t\nPrice\tN/A\t\n",
        "theme,words\nDelivery,late, never arrived\nDelivery,It came late, and wet.\nPrice\n",
        'theme,words,,\nDelivery,late,never arrived,"It came late, and wet."\nPrice,,,\n',
        '[{"theme": "Delivery", "words": ["late", "never arrived", "It came late, and wet."]},'
        ' {"theme": "Price"}]',
    ],
)
def test_a_file_as_people_save_or_type_it_gives_the_same_themes(content, tmp_path):
    (tmp_path / "themes.csv").write_text(content)
    assert theme_list(tmp_path / "themes.csv") == EXPECTED


def test_a_dictionary_takes_cells_or_lists_of_them():
    given = {"Delivery": ["late, never arrived", "It came late, and wet."], "Price": None}
    assert theme_list(given) == EXPECTED
    assert theme_list({"送货": "快递，物流、配送", 5: "late, slow, lost."}) == {
        "送货": ["快递", "物流", "配送"],
        "5": ["late", "slow", "lost."],
    }


@pytest.mark.parametrize(
    ("cell", "seeds"),
    [
        ("staff, rude manager, slow service, had to wait too long, bad attitude", 5),
        ("staff, slow service, attitude.", 3),
        ("Sadly, the parcel came three days late", 1),
        ("When I opened it, the box was empty, and nobody helped.", 1),
    ],
)
def test_commas_part_a_list_and_not_a_sentence(cell, seeds):
    assert len(theme_list({"theme": cell})["theme"]) == seeds


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        ("name,keywords\nDelivery,late\n", "needs one column 'theme'"),
        ("theme,words\nDelivery,late\n,slow\n", "line 3 has words and no theme"),
        ("theme,words\n" + "".join(f"t{n},w\n" for n in range(101)), "over 100 themes"),
        (f"theme,words\nDelivery,{'late ' * 500}\n", "2,000 characters"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(content, phrase, tmp_path):
    (tmp_path / "themes.csv").write_text(content)
    with pytest.raises(InputError, match=phrase):
        theme_list(tmp_path / "themes.csv")


WORDS = strategies.from_regex(r"[=@-]?[abcéж快]{2,8}( [ab]{2}){0,5}", fullmatch=True)


@hypothesis.given(
    strategies.dictionaries(WORDS, strategies.lists(WORDS, min_size=1, max_size=6), min_size=1),
    strategies.sampled_from(FORMATS),
)
def test_saved_themes_are_read_back_in_any_format(tmp_path_factory, given, format):
    themes, path = theme_list(given), tmp_path_factory.mktemp("saved") / f"themes.{format}"
    write_table(path, format, [as_block(themes)])
    read = theme_list(path)
    assert list(read) == list(themes)
    assert [sorted(seeds) for seeds in read.values()] == list(map(sorted, themes.values()))


def test_an_empty_name_is_not_read_as_the_current_folder():
    with pytest.raises(InputError, match="is empty"):
        theme_list("")
