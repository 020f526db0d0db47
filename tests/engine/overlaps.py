"""Find text that lies on other text, on a screen or in a PDF."""

import itertools

import pypdfium2

# Each line of each visible text, cut to whatever scrolls or clips it.
_LINES = """() => {
    const lines = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const node = walker.currentNode, parent = node.parentElement;
        if (!node.data.trim() || !parent.checkVisibility() || parent.closest(".skip")) continue;
        const range = document.createRange();
        range.selectNodeContents(node);
        for (const box of range.getClientRects()) {
            const trim = box.height / 4; // a line's box is taller than its letters
            lines.push([node.data.trim(), box.left, box.top + trim, box.right, box.bottom - trim]);
        }
    }
    return lines;
}"""


def _colliding(boxes, slack, across):
    """Each box is its text, and its left, top, right and bottom."""
    boxes = sorted(boxes, key=lambda box: box[2])
    return [
        (one[0], other[0])
        for i, one in enumerate(boxes)
        for other in itertools.takewhile(
            lambda box, one=one: box[2] < one[4] - slack, boxes[i + 1 :]
        )
        if min(one[3], other[3]) - max(one[1], other[1]) > across
    ]


def on_screen(page):
    """A sticky axis covers the rows that it passes, so it is put in its place first."""
    page.locator(".ruler").evaluate_all("all => all.forEach(e => { e.style.position = 'static'; })")
    return _colliding(page.evaluate(_LINES), slack=0.5, across=0.5)


def in_pdf(data):
    """By the number of the page, if it has any."""
    found = {}
    for number, page in enumerate(pypdfium2.PdfDocument(data), 1):
        text = page.get_textpage()
        rectangles = map(text.get_rect, range(text.count_rects()))
        if pairs := _colliding(
            [(box, *box) for box in rectangles], slack=1, across=3
        ):  # past kerning
            found[number] = [[text.get_text_bounded(*box) for box in pair] for pair in pairs]
    return found
