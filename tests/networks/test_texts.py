import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.errors import DataError, WorkbenchWarning
from workbench.networks import language
from workbench.networks.language import holmes, read_texts, split_lines, split_texts
from workbench.networks.language.vocabulary import Vocabulary

pytestmark = [
    pytest.mark.xdist_group("networks.language"),
    pytest.mark.filterwarnings("error::workbench.errors.WorkbenchWarning"),
]

TYPED = "“Café?” she\nasked — twice.\n\n\n  It’s   closed.\n"
TIDY = '"Café?" she asked -- twice.\nIt\'s closed.'
BOOKS = ["1661", "834", "2852", "244", "2097"]
VOCABULARY = Vocabulary("\n".join(language.TOY_LINES), 300)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def book(text):
    marks = (f"*** {end} OF THE PROJECT GUTENBERG EBOOK A TALE ***" for end in ("START", "END"))
    return "Title\n\n{}\n\n{text}\n\n{}\n\nLicence\n".format(*marks, text=text)


def numbered(name, paragraphs=100):
    return "\n".join(" ".join(f"{name}{p}.{w}" for w in range(12)) for p in range(paragraphs))


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_text_reads_alike_however_it_was_saved(encoding, ending, tmp_path):
    (tmp_path / "a.txt").write_bytes(TYPED.replace("\n", ending).encode(encoding))
    (tmp_path / "b.txt").write_bytes(book(TYPED).replace("\n", ending).encode(encoding))
    assert read_texts(tmp_path) == [TIDY, TIDY]


def test_an_accent_that_was_saved_apart_joins_its_letter(tmp_path):
    (tmp_path / "book.txt").write_text("cafe\u0301", encoding="utf-8")
    assert read_texts(tmp_path) == ["caf\u00e9"]


def test_an_old_encoding_is_recognised_or_named(tmp_path):
    path = tmp_path / "old.txt"
    path.write_bytes(TYPED.encode("cp1252"))
    assert read_texts(path) == [TIDY]
    path.write_bytes(TYPED.encode("mac-roman"))
    assert read_texts(path, encoding="mac-roman") == [TIDY]
    with pytest.raises(DataError, match=r"old\.txt cannot be read with"):
        read_texts(path, encoding="utf-8")


def test_a_folder_stands_for_its_visible_text_files_in_order(tmp_path):
    with pytest.raises(DataError, match=r"no \.txt file"):
        read_texts(tmp_path)
    for name in ("b.TXT", "a.txt", "._a.txt", "c.md"):
        (tmp_path / name).write_text(name)
    assert read_texts([str(tmp_path / "c.md"), tmp_path]) == ["c.md", "a.txt", "b.TXT"]
    with pytest.raises(FileNotFoundError, match=r"d\.txt"):
        read_texts(tmp_path / "d.txt")
    with pytest.raises(DataError, match="No text file"):
        read_texts([])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b" \r\n\t\n", "is empty"),
        (book("").encode(), "is empty"),
        (b"PK\x03\x04\x14\x00", "is not text"),
        (TYPED.encode("utf-16-le"), "is not text"),
    ],
)
def test_a_file_without_text_is_named(content, message, tmp_path):
    (tmp_path / "odd.txt").write_bytes(content)
    with pytest.raises(DataError, match=rf"odd\.txt {message}"):
        read_texts(tmp_path / "odd.txt")


def test_a_split_puts_each_word_in_one_part_and_holds_out_the_end_of_each_text():
    texts = [numbered("a"), numbered("b", 50)]
    split = split_texts(iter(texts), held_out=0.1)
    for name, text in zip("ab", texts, strict=True):
        assert [word for word in " ".join(split).split() if word[0] == name] == text.split()
    shares = [len(part) / sum(map(len, texts)) for part in split]
    assert shares == pytest.approx([0.8, 0.1, 0.1], abs=0.005)


def test_files_that_overlap_are_called_out():
    with pytest.warns(WorkbenchWarning, match="% of the (validation|test) text also occurs"):
        split_texts([numbered("a"), numbered("a", 50)])


def test_pythons_manual_splits_without_a_shared_passage():
    split = split_texts(language.python_manual())
    assert len(split.training) > 100_000
    assert not set(split.training.splitlines()) & set(split.test.splitlines())


@pytest.mark.parametrize("texts", ["", [], [""] * 200, "Too few words. " * 100])
def test_a_text_too_short_to_split_is_told_the_length_it_needs(texts):
    with pytest.raises(DataError, match=r"too short to split.* over 2,000"):
        split_texts(texts)


def test_paths_are_not_taken_for_texts():
    with pytest.raises(TypeError, match="read_texts"):
        split_texts([Path("book.txt")])


def test_each_line_is_tested_once_and_never_trained_on_then():
    splits = split_lines(language.TOY_LINES)
    assert tuple(split.test for split in splits) == language.TOY_LINES
    for training, validation, test in splits:
        assert sorted([*training.splitlines(), validation, test]) == sorted(language.TOY_LINES)
    for lines in (["a", "b"], ["a", "b", " "], ["a", "b", "a"], "abc"):
        with pytest.raises(DataError, match=r"at least three|occurs twice"):
            split_lines(lines)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text())
def test_the_vocabulary_spells_any_text(text):
    assert VOCABULARY.decode(VOCABULARY.encode(text)) == text


def test_tokens_span_words_only_when_asked():
    text = "to be\n" * 5
    within, across = (Vocabulary(text, 300, across_spaces=each) for each in (False, True))
    assert within.labels(within.encode("to be\n")) == ["to", "·be", "¶"]
    assert across.labels(across.encode("to be\n")) == ["to·be¶"]
    assert len(Vocabulary(text, 257)) == 257
    assert len(Vocabulary("abcdef", 300)) == 256  # no pair occurs twice


class Mirror(ThreadingHTTPServer):
    """Serves `folder` on loopback, and lists what it was asked for."""

    def __init__(self, folder):
        class Handler(SimpleHTTPRequestHandler):
            def log_request(handler, *_):
                self.asked.append(handler.path)

        super().__init__(("127.0.0.1", 0), partial(Handler, directory=folder))
        self.folder, self.asked = folder, []
        self.address = f"http://127.0.0.1:{self.server_port}/pg{{book}}.txt"

    def stop(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for number in BOOKS:
        (tmp_path / f"pg{number}.txt").write_text(book(f"Book {number}."))
    server = Mirror(tmp_path)
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.stop()


def test_the_books_are_downloaded_once(mirror, cache, capsys):
    paths = holmes(address=mirror.address)
    assert paths == [cache / "books" / f"{number}.txt" for number in BOOKS]
    assert read_texts(paths) == [f"Book {number}." for number in BOOKS]
    assert holmes(address=mirror.address) == paths
    assert mirror.asked == [f"/pg{number}.txt" for number in BOOKS]
    assert capsys.readouterr() == ("", "")


def test_a_book_that_is_cut_short_or_missing_is_not_kept(mirror, cache):
    second = mirror.folder / "pg834.txt"
    second.write_text(book("A long story.")[:80])
    with pytest.raises(ConnectionError, match=r"pg834\.txt \(what came back is not a whole book"):
        holmes(address=mirror.address)
    second.unlink()
    with pytest.raises(ConnectionError, match="the server answered 404"):
        holmes(address=mirror.address)
    assert [path.name for path in (cache / "books").iterdir()] == ["1661.txt"]


def test_offline_it_says_where_to_put_the_books_and_then_finds_them(mirror, tmp_path):
    mirror.stop()
    folder = tmp_path / "mine"
    with pytest.raises(ConnectionError, match="If you are offline") as caught:
        holmes(folder=folder, address=mirror.address)
    assert str(folder / "1661.txt") in str(caught.value)
    for number in BOOKS:
        (folder / f"{number}.txt").write_text(number)
    assert read_texts(holmes(folder=folder, address=mirror.address)) == BOOKS


def test_a_bad_folder_or_address_is_not_blamed_on_the_network(mirror):
    with pytest.raises(OSError, match="cannot be saved in"):
        holmes(folder=mirror.folder / "pg834.txt", address=mirror.address)
    with pytest.raises(ValueError, match=r"must hold \{book\}"):
        holmes(address=mirror.address.format(book=834))
    assert not mirror.asked


def test_a_missing_library_names_the_extra(mirror, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    monkeypatch.setitem(sys.modules, "pooch", None)
    with pytest.raises(ModuleNotFoundError, match=r'tokenizers.* extra "networks".*pip install'):
        language.train("some text", language.Recipe())
    with pytest.raises(ModuleNotFoundError, match=r'pooch.* extra "networks".*pip install'):
        holmes(address=mirror.address)
