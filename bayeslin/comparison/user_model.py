"""`compare` for a user's own PyMC or Bambi model: the records of its fits, and their subject."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array, name_array
from bayeslin._util.formatting import Note
from bayeslin._util.messages import listing, warn
from bayeslin._util.source import Writer
from bayeslin.comparison.quantities import heavy_tailed
from bayeslin.comparison.recommendation import answer_is_open
from bayeslin.comparison.recorder import versions
from bayeslin.comparison.records import Record
from bayeslin.comparison.references import GivenSampling, NutsSampling, Sampling
from bayeslin.comparison.results import Comparison
from bayeslin.comparison.subject import Call, ComparedRows, Subject
from bayeslin.inference.agreement.estimates import marginals, quantiles
from bayeslin.inference.agreement.verdicts import Tolerances
from bayeslin.inference.base import Fit, Method, NotApplicableError, choose_method
from bayeslin.inference.chains import diagnose, faults, warn_if_untrusted
from bayeslin.inference.modes import ModeMixture
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.posterior import DrawnPosterior, Posterior, SampledPosterior
from bayeslin.pymc_model import bambi_models, causes
from bayeslin.pymc_model.causes import Words
from bayeslin.pymc_model.draws import read_draws
from bayeslin.pymc_model.methods import METHODS, GivenDraws, MeanFieldADVI
from bayeslin.pymc_model.mode_search import visited_modes
from bayeslin.pymc_model.predictor import ModelPredictor
from bayeslin.pymc_model.remedies import fitting_code

if TYPE_CHECKING:
    from bayeslin.pymc_model.model import FlatModel
    from bayeslin.pymc_model.outputs import Outputs, Values

# Past this, draws that a user brings do not wait for a search whose Hessians take a minute.
_MOST_SEARCHED = 1000


@dataclass(frozen=True, eq=False)
class ModelSubject(Subject):
    """What a report needs of the model, so that a comparison is saved without it.

    `fits` holds each fit's draws of the free variables, on their own scale.
    """

    library: str
    statements: Mapping[str, str]
    fits: Mapping[str, Mapping[str, Array]]
    # By label, whether or not each found a posterior.
    methods: Mapping[str, Method]
    # The other arguments of `compare` that were given, as code.
    options: Mapping[str, str]
    # By label, the transformed parameters on their own scale.
    own_scales: Mapping[str, Posterior]
    # By label: why a method found nothing, and why a fit may differ or the reference fail.
    failures: Mapping[str, Words]
    causes: Mapping[str, Sequence[Words]]
    modes: ModeMixture | None
    # By a method's name, the code that fits `model` by it as this comparison needed.
    remedies: Mapping[str, str]
    # Lines that define `model`, where the user has no such variable.
    setup: str = ""
    listing: str = ""
    rows: ComparedRows | None = None
    note_on_parameters: str | None = None

    why_no_quantities = "they are a model's deterministics, and none was compared"

    @cached_property
    def name(self) -> str:
        return f"{self.library} model"

    @cached_property
    def setting(self) -> str:
        free = next(iter(self.fits.values()))
        return f"A {self.name} of {fmt.counted(len(free), 'free variable')}"

    @cached_property
    def unanswered(self) -> Mapping[str, Note]:
        return {label: Note(*words) for label, words in self.failures.items()}

    def own_scale(self, record: Record) -> Posterior | None:
        return self.own_scales.get(record.label)

    def notes_on_fit(self, record: Record) -> list[Note]:
        return [Note(*words) for words in self.causes[record.label]]

    def visited_modes(self, reference: Record) -> ModeMixture | None:
        return self.modes

    @cached_property
    def preamble(self) -> str:
        return f"import bayeslin as bl\n{self.setup}"

    def selecting(self, method: Method, predictive: str = "auto") -> str:
        usual = fitting_code(method, self.library == "Bambi", 0, np.ones(1))
        code = self.remedies.get(method.name, usual)
        return self.setup + code if code else ""

    def call(self, writer: Writer, records: Mapping[str, Record], refits: bool) -> Call:
        given = [label for label, method in self.methods.items() if method.is_sampler]
        draws = {label: f"draws_{number}" for number, label in enumerate(given, 1)}
        values = {m: draws.get(m) or writer.write(own.name) for m, own in self.methods.items()}
        methods = ", ".join(f"{writer.write(label)}: {value}" for label, value in values.items())
        is_plain = all(label == method.name for label, method in self.methods.items())
        options = {"methods": writer.write(list(values)) if is_plain else f"{{{methods}}}"}
        needed = ["model", *draws.values(), *(["reference"] * ("reference" in self.options))]
        return Call([], ["model"], options | dict(self.options), needed)


def compare_model(
    given: Any,
    methods: Any,
    var_names: str | Sequence[str] | None,
    probabilities: str | None,
    reference: Any,
    tolerances: Tolerances,
    threshold: float,
    seed: int,
) -> Comparison:
    from bayeslin.pymc_model.model import FlatModel
    from bayeslin.pymc_model.outputs import Outputs

    asked = _asked(methods)
    if not (reference is None or isinstance(reference, NUTS | Mapping)):
        raise ValueError(f"reference must be a bayeslin.NUTS or draws, not {reference!r}.")
    model = FlatModel(bambi_models.pymc_model_of(given))
    model.variables |= bambi_models.class_probabilities(given, model.variables)
    outputs = Outputs(model, var_names, probabilities)
    if threshold != 0.5 and (outputs.rows is None or outputs.rows.shape[1:] > (2,)):
        raise ValueError("threshold needs probabilities=, and is for two classes.")
    options = {"var_names": var_names, "probabilities": probabilities}
    code = {name: Writer().write(value) for name, value in options.items() if value is not None}
    study = _Study(given, model, outputs, code, tolerances, threshold, seed)
    # Before any fit, so that a fault in the user's draws costs no wait.
    truth = read_draws(reference, given, model) if isinstance(reference, Mapping) else None
    wanted = reference if isinstance(reference, NUTS) else NUTS()
    if truth is None and wanted.sampler == "nutpie":
        # NUTS will need it, and the search for modes is far quicker with it.
        study.setup_seconds += model.compile(wanted)
    study.fit(asked)

    if truth is None:
        result = _against_nuts(study, wanted, reference is not None)
    else:
        result = study.against(GivenDraws(), Fit(truth), None, GivenSampling.of(truth))
        if result.sampling.faults:
            warn(result.sampling.summary(), ConvergenceWarning)
    # Only now, since what fails under the reference too is the fault of no method.
    for failure in study.failures.values():
        warn(". ".join(failure), ConvergenceWarning)
    return result


def _against_nuts(study: "_Study", wanted: NUTS, is_explicit: bool) -> Comparison:
    from bayeslin.pymc_model import reference as nuts

    runs: tuple[NUTS, ...] = ()
    settings: NUTS | None = nuts.suited(study.model, wanted)
    while settings is not None:
        runs, start = (*runs, settings), time.perf_counter()
        fit = nuts.sample(study.model, settings, study.seed)
        seconds, chains = time.perf_counter() - start, cast(SampledPosterior, fit.posterior)
        study.setup_seconds += fit.setup_seconds
        run = NutsSampling(None, runs, is_explicit, diagnose(chains), study.setup_seconds)
        result = study.against(settings, fit, seconds - fit.setup_seconds, run)
        second = result.second_mode
        # Longer chains will not cross where these never did.
        is_hopeless = any(causes.separate_chains(chains)) or bool(
            second and second.missed and second.visited in (0, 1)
        )
        settings = None if is_hopeless else run.next_run(answer_is_open(result))
        if settings and run.faults:
            study.needed_draws = settings.draws
    warn_if_untrusted(chains)
    return result


def _asked(methods: Any) -> dict[str, Method | Mapping[str, Any]]:
    """By label, a method or the user's draws."""
    if isinstance(methods, Mapping) and "posterior" not in methods:
        pairs = [(str(label), value) for label, value in methods.items()]
    else:
        names = ["laplace"] if methods is None else methods
        pairs = [(name, name) for name in (names if isinstance(names, list | tuple) else [names])]
    asked: dict[str, Method | Mapping[str, Any]] = {}
    for label, value in pairs:
        if not (isinstance(label, str) and isinstance(value, str | Mapping)):
            raise ValueError(
                f"A model's methods are {listing(m.name for m in METHODS)}, or draws under a "
                'label, as in methods={"mine": draws}.'
            )
        if isinstance(value, str):
            value = choose_method(value, METHODS, "A PyMC model")
            if lacking := value.obstacle(None):
                raise ValueError(f"{value.title} needs {lacking}")
        if label in (NUTS.name, GivenDraws.name):
            raise ValueError(f"The label {label!r} is the reference's. Choose another.")
        if label in asked:
            raise ValueError("methods names a method twice. Use a dict to give each a label.")
        asked[label] = value
    if not asked:
        raise ValueError("methods is empty. Name at least one method to compare with NUTS.")
    return asked


class _Fitted(NamedTuple):
    method: Method
    fit: Fit
    seconds: float | None
    values: "Values"


@dataclass(eq=False)
class _Study:
    """A model's fits, which are made once and held against each run of the reference."""

    given: Any
    model: "FlatModel"
    outputs: "Outputs"
    options: Mapping[str, str]
    tolerances: Tolerances
    threshold: float
    seed: int
    methods: dict[str, Method] = field(default_factory=dict)
    fitted: dict[str, _Fitted] = field(default_factory=dict)
    failures: dict[str, Words] = field(default_factory=dict)
    setup_seconds: float = 0.0
    # Of each chain, for NUTS to pass its checks. Any more only served the verdicts.
    needed_draws: int = 0

    def fit(self, asked: Mapping[str, Method | Mapping[str, Any]]) -> None:
        brought = {
            label: read_draws(value, self.given, self.model, label)
            for label, value in asked.items()
            if isinstance(value, Mapping)
        }
        # A model that has no density to climb is no fault of one method.
        self.model.start()
        for seed, (label, value) in enumerate(asked.items(), self.seed + 1):
            method = self.methods[label] = value if isinstance(value, Method) else GivenDraws(label)
            try:
                draws = brought.get(label)
                fit, seconds = (
                    (_checked(label, draws), None) if draws else self._timed(method, seed)
                )
                # A deterministic may be undefined only where this fit strays.
                values = self.outputs.values(fit.posterior, seed)
                self.fitted[label] = _Fitted(method, fit, seconds, values)
            except Exception as error:
                is_ours = isinstance(error, NotApplicableError)
                reason = str(error) if is_ours else f"It failed with {error!r:.300}"
                self.failures[label] = f"{fmt.capital(method.phrase)} has no answer", reason

    def _timed(self, method: Method, seed: int) -> tuple[Fit, float]:
        if isinstance(method, MeanFieldADVI):
            self.setup_seconds += self.model.compile()
        # The methods share one search for the mode, and only Laplace is charged for it.
        search, start = self.model.search, time.perf_counter()
        fit = method.fit(self.model, seed)
        self.setup_seconds += fit.setup_seconds
        seconds = time.perf_counter() - start - fit.setup_seconds
        return fit, seconds + search.seconds * method.at_mode

    def against(
        self, method: Method, fit: Fit, seconds: float | None, sampling: Sampling
    ) -> Comparison:
        fit = replace(fit, converged=not sampling.faults)
        truth = _Fitted(method, fit, seconds, self.outputs.values(fit.posterior, self.seed))
        every = {**self.fitted, method.name: truth}
        values = {label: one.values for label, one in every.items()}
        judged, quantities, left_out = self.outputs.compared(values)
        modes = None
        if isinstance(method, NUTS) or self.model.size <= _MOST_SEARCHED:
            modes = visited_modes(self.model, cast(DrawnPosterior, fit.posterior))
        # A light second mode looks like a heavy tail, and a median would hide it.
        has_second = bool(modes and modes.second_mode())
        robust = not has_second and bool(heavy_tailed([judged[method.name]]).any())
        records = {
            label: Record(
                label=label,
                method=one.method,
                predictor=ModelPredictor(judged[label], self.outputs.prefixes),
                marginals=marginals(judged[label], robust),
                measured_interval=quantiles(judged[label]),
                probabilities={"integral": rows} if (rows := one.values.probabilities) else {},
                predictive="integral" if rows else "auto",
                quantities=quantities.get(label),
                sound=one.fit.converged,
                iterations=one.fit.iterations,
                # Nothing says that a user's priors and potentials are normalised.
                log_evidence=None,
                bic=None,
                seconds=one.seconds,
            )
            for label, one in every.items()
        }
        reference = records.pop(method.name)
        is_given = {"reference": "reference"} if isinstance(sampling, GivenSampling) else {}
        subject = ModelSubject(
            library="Bambi" if bambi_models.is_bambi(self.given) else "PyMC",
            listing=self.model.listing,
            statements=bambi_models.statements(self.given) | self.outputs.statements(left_out),
            fits={label: own.draws for label, own in values.items()},
            methods=self.methods,
            options={**self.options, **is_given},
            rows=self._rows(reference),
            own_scales={label: own.shown for label, own in values.items() if own.shown},
            note_on_parameters=self.outputs.note_on_scales,
            failures=self.failures,
            causes=self._causes(truth.values.judged, reference.label),
            modes=modes,
            remedies=self._remedies(sampling.for_fitting()),
        )
        settings = self.tolerances, self.threshold, robust, self.seed
        return Comparison(subject, records, reference, sampling, *settings, versions())

    def _remedies(self, nuts: NUTS) -> dict[str, str]:
        is_bambi = bambi_models.is_bambi(self.given)
        nuts = replace(nuts, draws=max(nuts.draws, self.needed_draws))
        runs = [
            (one.method, one.fit.iterations, one.fit.posterior.sd) for one in self.fitted.values()
        ]
        return {
            method.name: fitting_code(method, is_bambi, steps, sds)
            for method, steps, sds in [*runs, (nuts, 0, np.ones(1))]
        }

    def _rows(self, reference: Record) -> ComparedRows | None:
        if (variable := self.outputs.rows) is None:
            return None
        proba = reference.probabilities[reference.predictive].value
        names = variable.coords[0] if variable.shape else [variable.name]
        classes = name_array(map(str, variable.coords[1])) if variable.coords[1:] else np.arange(2)
        weights = np.ones(len(proba))
        return ComparedRows(
            "row", name_array(map(str, names)), weights, None, classes, proba.mean(0)
        )

    def _causes(self, truth: Posterior, label: str) -> dict[str, list[Words]]:
        # Where only deterministics are compared, any parameter may be behind their gaps.
        places = self.outputs.places
        compared = places if places.size else np.arange(len(truth.names))
        funnel = [*causes.funnel(truth, self.outputs.scales)]
        notes = {label: [*causes.separate_chains(truth)] or funnel}
        for label, one in self.fitted.items():
            fit = one.values.judged
            notes[label] = [
                *causes.dropped_correlation(fit, truth, compared),
                *(funnel or causes.heavy_tails(fit, truth, compared)),
            ]
        return notes


def _checked(label: str, draws: Posterior) -> Fit:
    found = faults(diagnose(draws)) if isinstance(draws, SampledPosterior) else []
    if found:
        warn(f"The draws {label!r} cannot be trusted: {'; '.join(found)}.", ConvergenceWarning)
    return Fit(draws, converged=not found)
