"""Trees as cells."""

import base64
import io
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from rich.cells import cell_len

from modgate_adapter.ui.drawing import paint
from modgate_adapter.ui.drawing.canvas import MAX_ROWS
from modgate_engine.mods.spec import trees


def element(kind, *children, **props):
    press = {"press": {"plugin": "m", "handle": 1}} if kind in ("Button", "Input", "Select") else {}
    return {"type": kind, "props": props, "children": list(children), **press}


def box(*children, **props):
    return element("Box", *children, **props)


def column(*children, **props):
    return box(*children, flexDirection="column", **props)


def text(*children, **props):
    return element("Text", *children, **props)


def button(label, **props):
    return element("Button", key=label, label=label, **props)


def drawn(tree, width=12):
    return paint.draw(trees.checked(tree, "m", []), width, 10)


def picture(tree, width=12):
    canvas = drawn(tree, width)
    return ["".join(character for character, _ in canvas.cells(y)).rstrip() for y in range(canvas.height)]


A, B, C = text("a"), text("b"), text("c")
LONG = "abcdefghijklmnopqrstuvwxyz"


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        (box(A, B, gap=2), ["a  b"]),
        (column(A, B, gap=1), ["a", "", "b"]),
        (box(A, B, flexDirection="row-reverse"), ["          ba"]),
        (box(A, B, flexDirection="column-reverse"), ["b", "a"]),
        (box(A, box(flexGrow=1), B), ["a          b"]),
        (box(box(A, flexGrow=1), box(B, flexGrow=4), C, width=8), ["a b    c"]),
        (box(A, B, justifyContent="space-between"), ["a          b"]),
        (box(A, B, justifyContent="center"), ["     ab"]),
        (box(A, B, justifyContent="space-evenly", width=8), ["  a  b"]),
        (column(A, alignItems="flex-end"), ["           a"]),
        (box(column(A, B, C), box(A, alignSelf="center")), ["a", "ba", "c"]),
        (column(A, box(flexGrow=1), B, height=4), ["a", "", "", "b"]),
        (box(box(A, width="50%"), B), ["a     b"]),
        (box(box(A, minWidth=3), box(B, marginLeft=1), paddingX=1, paddingTop=1), ["", " a   b"]),
        (box(text("aaaaa"), text("bbbbb"), text("ccccc"), flexWrap="wrap", columnGap=1), ["aaaaa bbbbb", "ccccc"]),
        (box(text("key "), text("one two three")), ["key one two", "    three"]),
        (box(A, borderStyle="round", width=5), ["╭───╮", "│a  │", "╰───╯"]),
        (box(column(A, B, C), box(borderStyle="single", width=3)), ["a┌─┐", "b│ │", "c└─┘"]),
        (column(A, B, C, height=2, overflow="hidden"), ["a", "b"]),
        (column(A, B, C, height=2, overflow="hidden", justifyContent="flex-end"), ["b", "c"]),
        (box(A, box(B, display="none"), element("engine"), C), ["ac"]),
        (
            box(text("....."), box(A, position="absolute", left=2), box(B, position="absolute", right=0)),
            ["..a..      b"],
        ),
        (box("3", " left"), ["3 left"]),
        (text(LONG, wrap="truncate"), ["abcdefghijk…"]),
        (text(LONG, wrap="truncate-start"), ["…pqrstuvwxyz"]),
        (text(LONG, wrap="truncate-middle"), ["abcdef…vwxyz"]),
        (text(LONG, maxLines=2), ["abcdefghijkl", "mnopqrstuvw…"]),
        (box(text("日本語"), box(A, position="absolute", left=1)), [" a本語"]),
        (text("[red]:x:[/]"), ["[red]:x:[/]"]),
        (box(button("One"), button("Two", hotkey="t"), button("Three")), ["▐One▌▐t Two▌", "▐Three▌"]),
        (button("Go", plain=True, hotkey="1"), ["1: Go"]),
        (element("Code", source="x = 1\ny = 2", language="python", startLine=9), ["   9 x = 1", "  10 y = 2"]),
        (element("Markdown", text="**a** `b`"), ["a b"]),
        (element("Progress", label="Run", value=1, max=4), ["Run 25%", ""]),
        (element("Progress", label="Run"), ["◌ Run"]),
        (element("Image", source={}, columns=2, rows=2, alt="cat"), ["[image: cat]"]),
    ],
)
def test_layout(tree, expected):
    assert picture(tree) == expected


def test_styles_nest_and_backgrounds_show_through():
    tree = box(text("a", text("b", color="#f00", italic=True), bold=True), backgroundColor="rgb(0, 0, 9)")
    (_, outer), (_, inner), (_, rest) = drawn(tree).cells(0)[:3]
    assert outer.bold and not outer.italic
    assert inner.bold and inner.italic and inner.color.triplet == (255, 0, 0)
    assert {style.bgcolor.triplet for style in (outer, inner, rest)} == {(0, 0, 9)}


def test_a_progress_bar_is_filled_by_its_share():
    colours = [style.bgcolor for _, style in drawn(element("Progress", label="Run", value=0.25)).cells(1)]
    assert colours == [colours[0]] * 3 + [colours[-1]] * 9 and colours[0] != colours[-1]


RED, BLUE, CLEAR = (255, 0, 0, 255), (0, 0, 255, 255), (0, 0, 0, 0)


def as_rgba(image):
    return {"rgba": base64.b64encode(image.tobytes()).decode(), "width": image.width, "height": image.height}


def as_png(image, format="PNG"):
    image.save(file := io.BytesIO(), format)
    return {"png": base64.b64encode(file.getvalue()).decode()}


@pytest.mark.parametrize("source", [as_rgba, as_png])
def test_an_image_is_drawn_with_two_pixels_to_a_cell(source):
    image = Image.frombytes("RGBA", (3, 2), bytes([*RED, *CLEAR, *CLEAR, *BLUE, *BLUE, *CLEAR]))
    tree = box(element("Image", source=source(image), columns=3, rows=1, alt="flag"), A)
    assert picture(tree) == ["▀▄ a"]
    (_, both), (_, lower) = drawn(tree).cells(0)[:2]
    assert (both.color.triplet, both.bgcolor.triplet, lower.color.triplet) == (RED[:3], BLUE[:3], BLUE[:3])


def test_an_image_keeps_its_proportions_in_a_narrow_pane():
    tree = element("Image", source=as_png(Image.new("RGB", (90, 30))), columns=40, rows=4, alt="wide")
    assert picture(tree, 12) == ["", "▀" * 12, "▀" * 12, ""]


@pytest.mark.parametrize("size", [(1, 4000), (4000, 1)])
def test_an_image_that_is_one_pixel_thin_is_drawn(size):
    tree = element("Image", source=as_png(Image.new("RGB", size)), columns=4, rows=2, alt="line")
    assert {"▀", "▄"} & set("".join(picture(tree)))


def test_the_pictures_of_a_tree_share_one_limit():
    large = element("Image", source=as_png(Image.new("1", (3000, 3000))), columns=2, rows=1, alt="cat")
    assert picture(column(large, large)) == ["▀▀", "[image: cat]"]


def test_an_image_that_cannot_or_may_not_be_read_shows_its_text(tmp_path):
    small = Image.new("RGBA", (2, 2), RED)
    small.save(tmp_path / "private.png")
    for source in (
        {"file": str(tmp_path / "private.png"), "format": "png"},
        {"png": "not a picture"},
        {"png": as_png(small)["png"][:60]},
        as_png(small, "GIF"),
        as_png(Image.new("1", (5000, 5000))),
        as_rgba(small) | {"width": 10**9},
        as_rgba(small) | {"width": -2},
        as_rgba(small) | {"height": 0},
    ):
        assert picture(element("Image", source=source, columns=2, rows=1, alt="cat")) == ["[image: cat]"]


def test_escapes_that_the_engine_cannot_see_reach_no_cell():
    codes = [ord("a"), 0x1B, 0x9B, 0x202E, 0xD800, 0xFFFFFFFF, ord("b")]
    cells = base64.b64encode(b"".join(struct.pack("<3I", code, 0xFF, 1 << 24) for code in codes)).decode()
    assert picture(element("Raster", key="r", columns=7, rows=1, cells=cells)) == ["a     b"]
    canvas = drawn(element("Markdown", text="&#27;[2J&#x202e; [x](https://example.com/&#7;)"))
    assert all(character.isprintable() and style.link is None for character, style in canvas.cells(0))
    assert [control.kind for control in canvas.controls.values()] == ["Link"]


def test_a_tree_too_tall_is_cut_and_one_too_slow_is_refused(monkeypatch):
    rows = picture(column(A, box(height=1e9), B), 30)
    assert (len(rows), rows[-1]) == (MAX_ROWS, "Cut at 5,000 rows.")
    monkeypatch.setattr(paint, "BUDGET_SECONDS", 0.02)
    covers = [box(position="absolute", width="100%", height=MAX_ROWS, backgroundColor="red")] * 5000
    assert picture(box(*covers), 60) == ["This tree is refused: it takes too long to draw."]


WORDS = st.text(st.sampled_from("ab  \n\t\r\x07[]/#*`日́\u200d\ufe0f👩❤\u202e"), max_size=30)
AMOUNTS = st.integers(-3, 14) | st.sampled_from([0.5, -1e9, 1e9])
SIZES = AMOUNTS | st.sampled_from(["50%", "-5%", "inf%", "nan", "md", "auto"])
BOX_PROPS = st.fixed_dictionaries(
    {},
    optional={
        **dict.fromkeys(["width", "minWidth", "gap", "padding", "margin", "marginLeft"], SIZES),
        **dict.fromkeys(["flexGrow", "flexShrink", "left", "right", "top", "bottom"], AMOUNTS),
        "height": st.integers(-2, 6),
        "flexDirection": st.sampled_from(["row", "column", "row-reverse", "column-reverse"]),
        "flexWrap": st.sampled_from(["wrap", "wrap-reverse"]),
        "alignItems": st.sampled_from(["center", "flex-end"]),
        "justifyContent": st.sampled_from(["center", "space-between", "space-around"]),
        "position": st.just("absolute"),
        "overflow": st.sampled_from(["hidden", "scroll"]),
        "borderStyle": st.sampled_from(["round", "quote"]),
        "backgroundColor": st.sampled_from(["red", "rgb(999,0,0)", "ansi256(900)", "[b]", ""]),
    },
)
LEAVES = st.one_of(
    st.builds(text, WORDS, wrap=st.sampled_from(["wrap", "truncate", "truncate-start", "truncate-middle"])),
    st.builds(text, WORDS, maxLines=AMOUNTS),
    st.builds(button, WORDS),
    st.builds(element, st.just("Input"), key=WORDS, label=WORDS, value=WORDS),
    st.builds(element, st.just("Link"), href=WORDS),
    st.builds(element, st.just("Markdown"), text=WORDS),
    st.builds(element, st.just("Code"), source=WORDS, language=WORDS, startLine=AMOUNTS),
    st.builds(element, st.just("Raster"), key=WORDS, cells=WORDS, columns=AMOUNTS, rows=st.integers(-1, 3)),
)
TREES = st.recursive(
    LEAVES,
    lambda inner: st.builds(lambda children, props: box(*children, **props), st.lists(inner, max_size=4), BOX_PROPS),
    max_leaves=8,
)


@settings(max_examples=200)
@given(TREES, st.integers(1, 40))
def test_any_checked_tree_is_drawn_inside_its_width(tree, width):
    canvas = drawn(tree, width)
    rows = [canvas.cells(y) for y in range(min(canvas.height, 60))]
    shown = "".join(character for row in rows for character, _ in row)
    assert "failed" not in shown.replace(" ", "")
    assert not set(shown) & set("\n\t\r\x07\u202e")
    assert all(sum(cell_len(character) for character, _ in row) == width for row in rows)
