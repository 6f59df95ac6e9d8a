from urllib.parse import parse_qsl

import pytest

from workbench import explorers
from workbench.explorers.gallery import Gallery


@pytest.mark.parametrize("name", explorers.DEMOS)
def test_a_link_leads_back_to_the_same_state(name):
    gallery = Gallery({"demo": name})
    gallery.demo.param.update(seed=7, step=3, zoom=(-1.5, 2e-9, 0.0, 1e22), show_code=True)
    again = Gallery(dict(parse_qsl(gallery.link())))
    assert again.complaints == []
    assert again.link() == gallery.link()
    assert (again.demo.seed, again.demo.zoom) == (7, (-1.5, 2e-9, 0.0, 1e22))


@pytest.fixture(scope="module")
def plain_link():
    return Gallery({"seed": "4"}).link()


@pytest.mark.parametrize(
    ("field", "text"),
    [
        ("demo", "base"),
        ("components", "1000000"),
        ("components", "6.5"),
        ("components", "auto"),
        ("variance", "nan"),
        ("variance", "1/10"),
        ("problem", "iris"),
        ("update", "<i>mirror</i>"),
        ("corrected", "maybe"),
        ("step", "-1"),
        ("zoom", "0_0_0_1"),
        ("zoom", "0_1_0_inf"),
        ("zoom", "0_1"),
        ("zoom", "3_-3_0_1"),
        ("zoom", "0_1_3_-3"),
    ],
)
def test_a_bad_field_is_named_and_the_others_are_kept(field, text, plain_link):
    gallery = Gallery({field: text, "seed": "4"})
    (complaint,) = gallery.complaints
    assert complaint.startswith(f"{field} must be") and text not in complaint
    assert gallery.link() == plain_link


def test_a_link_cannot_lift_the_time_limit():
    assert Gallery({"max_seconds": "1e9"}).demo.max_seconds == Gallery({}).demo.max_seconds
