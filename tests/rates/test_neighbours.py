import networkx as nx
import pandas as pd
import pytest

from stretto import StrettoError
from stretto.influence.rates.neighbours import read_neighbours
from stretto.influence.rates.reading import read_streams


@pytest.fixture
def read(tmp_path):
    def links(source, devices=(1, 2, 30)):
        table = pd.DataFrame({"time": range(6), "process": [*"ababab"], "device": [*devices] * 2})
        events = read_streams(table, {"max_delay": 1, "document": "device"})
        if isinstance(source, str):
            (tmp_path / "links.csv").write_text(source, encoding="utf-8")
            source = tmp_path / "links.csv"
        pairs, note = read_neighbours(source, events, {})
        return pairs.tolist(), note

    return links


@pytest.mark.parametrize(
    "source",
    [
        "a,b\n1,2\n2,30\n",
        "1,2\n2,30\n",
        "a;b\n1.0;2\n2;3.0E+01\n",
        "link,a,b,km\nL1,1,2,7.5\nL2,2,30,0.4\n",
        [(1, 2), (2, 30)],
        nx.Graph([(1, 2), (2, 30)]),
    ],
)
def test_every_form_gives_the_same_links(read, source):
    assert read(source) == ([["1", "2"], ["2", "30"]], None)


def test_names_match_however_their_accents_and_spaces_are_encoded(read):
    links, _ = read("a,b\nZu\u0308rich\u00a01,007\n", ["Zürich 1", "007", "7"])
    assert links == [["Zürich 1", "007"]]


def test_a_link_to_an_unknown_document_is_counted(read):
    links, note = read("a,b\n1,2\n2,31\n")
    assert links == [["1", "2"]] and note.endswith("such as '31': 1 of 2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,a,b\n1,1,2\n2,2,30\n", "keep just two"),
        ("a,b\nx,y\n", "named like '1'"),
        ("a\n1\n", "two columns"),
    ],
)
def test_a_table_with_no_one_reading_is_refused(read, text, message):
    with pytest.raises(StrettoError, match=message):
        read(text)
