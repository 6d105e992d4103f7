import pytest

pytest.importorskip("importlinter")

from tools.private_imports import private_imports


@pytest.mark.parametrize(
    ("statement", "allowed"),
    [
        ("from shop.cart._prices import _rounded", True),
        ("from ._prices import total", True),
        ("from shop.stock import count", True),
        ("from shop._utils.text import plural", True),
        ("from shop import __version__, _utils", True),
        ("from elsewhere._private import name", True),
        ("import shop", True),
        ("import shop.stock._shelves", False),
        ("from shop.stock._shelves import count", False),
        ("from shop.stock import (\n count,\n _shelves as shelves)", False),
        ("def late():\n from ..stock import _shelves", False),
        ("from shop._utils.text import _ENDINGS", False),
        ("from shop import _other", False),
    ],
)
def test_only_a_packages_own_private_names_are_open_to_it(tmp_path, statement, allowed):
    (tmp_path / "shop/cart").mkdir(parents=True)
    (tmp_path / "shop/cart/checkout.py").write_text(statement)
    assert len(list(private_imports(tmp_path / "shop", {"_utils"}))) == (0 if allowed else 1)
