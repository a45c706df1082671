import io

import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest

from bayeslin.report import style


def test_a_method_keeps_its_look_in_any_company():
    looks = style.method_looks(["mine", "ep", "yours", "laplace"])
    assert looks["laplace"] == style.method_looks(["laplace"])["laplace"]
    assert len({look.color for look in looks.values()}) == 4


def test_no_colour_has_two_meanings():
    methods = list(style.method_looks([*style.METHODS, *"abcde"]).values())
    looks = [*methods, *style.PREDICTIVES.values(), *map(style.class_look, range(10))]
    assert len({look.color for look in looks}) == len(looks)
    assert len({look.marker for look in methods}) == len(methods)
    assert len({look.linestyle for look in methods}) == len(methods)


def test_drawing_leaves_settings_and_pyplot_alone():
    before = dict(mpl.rcParams.copy()), plt.get_fignums()
    figure, ax = style.figure_and_axes()
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert {label.get_fontsize() for label in ax.get_xticklabels()} == {14}
    assert (dict(mpl.rcParams.copy()), plt.get_fignums()) == before


@pytest.mark.parametrize("text", ["$5 to $10", r"$\nonsense{$", r"a\$b$", "_hidden"])
def test_users_text_is_drawn_as_written(text):
    figure, ax = style.figure_and_axes()
    ax.plot([0, 1], label=style.literal(text))
    ax.legend()
    picture = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(picture, format="svg")
    assert f"{text}</text>" in picture.getvalue()


def test_long_text_loses_its_middle():
    assert style.literal("measurement_of_length_01", most=9) == "meas…h_01"
