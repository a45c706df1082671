import io

import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest

from bayeslin.report import style


@style.styled()
def styled_axes():
    figure = style.new_figure()
    return figure, figure.add_subplot()


def test_a_method_keeps_its_look_in_any_company():
    looks = style.method_looks(["mine", "ep", "yours", "laplace"])
    assert looks["laplace"] == style.method_looks(["laplace"])["laplace"]
    assert len({look.color for look in looks.values()}) == 4


def test_no_colour_has_two_meanings():
    methods = list(style.method_looks([*style.METHODS, *"abcde"]).values())
    looks = [*methods, *map(style.class_look, range(10))]
    assert len({look.color for look in looks}) == len(looks)
    assert len({look.marker for look in methods}) == len(methods)
    assert len({look.linestyle for look in methods}) == len(methods)


def test_drawing_leaves_settings_and_pyplot_alone():
    before = dict(mpl.rcParams.copy()), plt.get_fignums()
    figure, ax = styled_axes()
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert {label.get_fontsize() for label in ax.get_xticklabels()} == {14}
    assert (dict(mpl.rcParams.copy()), plt.get_fignums()) == before


@pytest.mark.slow
@pytest.mark.parametrize("text", ["$5 to $10", r"$\nonsense{$", r"a\$b$", "_hidden"])
def test_users_text_is_drawn_as_written(text):
    figure, ax = styled_axes()
    ax.plot([0, 1], label=style.literal(text))
    ax.legend()
    picture = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(picture, format="svg")
    assert f"{text}</text>" in picture.getvalue()


def test_long_text_loses_its_middle():
    assert style.literal("measurement_of_length_01", most=9) == "meas…h_01"


@pytest.mark.parametrize(
    "names",
    [
        [f"blood_pressure_systolic_{time}_reading_in_mmHg" for time in ("MORNING", "EVENING")],
        [f"blood_pressure_{a}_as_read_on_the_ward_{b}_by_the_nurse" for a in "AB" for b in "CD"],
        [
            f"{'x' * 20}{a}{'x' * 20}{b}{'x' * 20}{c}{'x' * 20}"
            for a in "AB"
            for b in "CD"
            for c in "EF"
        ],
        ["a" * 30, "a" * 31, "a" * 11 + "…" + "a" * 10],
    ],
)
def test_different_names_get_different_short_labels(names):
    labels = style.literals(names, 22)
    assert len(set(labels)) == len(names)
    assert max(map(len, labels)) <= 22


def test_a_label_keeps_the_word_that_tells_it_apart():
    long = "blood_pressure_systolic_{}_reading_in_mmHg".format
    labels = style.literals([long("MORNING"), "$5", long("EVENING"), 7, long("MORNING")], 22)
    assert labels[:4] == ["blood…MORNING_reading…", r"\$5", "blood…EVENING_reading…", "7"]
    assert labels[4] == labels[0]


def test_fonts_that_the_machine_lacks_are_not_mentioned(caplog):
    figure, ax = styled_axes()
    # Matplotlib looks fonts up once for each size.
    ax.set_title("plain", size=13.37)
    figure.canvas.draw()
    assert caplog.records == []


def test_a_long_name_wraps_at_its_underscores():
    assert style.wrapped("household_income_in_dollars", 24) == "household_income_in_\ndollars"
    assert style.wrapped("a_b_c", 5) == "a_b_c"
