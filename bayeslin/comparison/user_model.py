"""`compare` for a user's own PyMC or Bambi model: the records of its fits, and their subject."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array, name_array
from bayeslin._util.formatting import Note
from bayeslin._util.messages import listing, warn
from bayeslin._util.source import Writer
from bayeslin.comparison.methods import by_label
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
from bayeslin.inference.diagnostics import diagnose, faults, warn_if_untrusted
from bayeslin.inference.modes import ModeMixture
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.posterior import DrawnPosterior, Posterior, SampledPosterior
from bayeslin.pymc_model import bambi_models, causes
from bayeslin.pymc_model.causes import Words
from bayeslin.pymc_model.draws import read_draws
from bayeslin.pymc_model.methods import METHODS, GivenDraws, MeanFieldADVI
from bayeslin.pymc_model.predictor import ModelPredictor
from bayeslin.pymc_model.remedies import fitting_code

if TYPE_CHECKING:
    from bayeslin.pymc_model.outputs import Values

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

    @property
    def name(self) -> str:
        return f"{self.library} model"

    @property
    def setting(self) -> str:
        free = next(iter(self.fits.values()))
        return f"A {self.name} of {fmt.counted(len(free), 'free variable')}"

    @property
    def unanswered(self) -> Mapping[str, Note]:
        return {label: Note(*words) for label, words in self.failures.items()}

    def own_scale(self, record: Record) -> Posterior | None:
        return self.own_scales.get(record.label)

    def notes_on_fit(self, record: Record) -> list[Note]:
        return [Note(*words) for words in self.causes[record.label]]

    def visited_modes(self, reference: Record) -> ModeMixture | None:
        return self.modes

    @property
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


class _Fitted(NamedTuple):
    method: Method
    fit: Fit
    seconds: float | None
    values: "Values"


@dataclass(eq=False)
class Study:
    """A model's fits, which are made once and held against each run of the reference."""

    given: Any
    var_names: str | Sequence[str] | None
    probabilities: str | None
    threshold: float
    tolerances: Tolerances
    seed: int
    fitted: dict[str, _Fitted] = field(default_factory=dict)
    failures: dict[str, Words] = field(default_factory=dict)
    setup_seconds: float = 0.0
    # Of each chain, for NUTS to pass its checks. Any more only served the verdicts.
    needed_draws: int = 0

    def compare(self, methods: Any, reference: Any) -> Comparison:
        from bayeslin.pymc_model.model import FlatModel
        from bayeslin.pymc_model.outputs import Outputs

        asked, given = _asked(methods), self.given
        if not (reference is None or isinstance(reference, NUTS | Mapping)):
            raise ValueError(f"reference must be a bayeslin.NUTS or draws, not {reference!r}.")
        self.model = model = FlatModel(bambi_models.pymc_model_of(given))
        model.variables |= bambi_models.class_probabilities(given, model.variables)
        self.outputs = outputs = Outputs(model, self.var_names, self.probabilities)
        if self.threshold != 0.5 and (outputs.rows is None or outputs.rows.shape[1:] > (2,)):
            raise ValueError("threshold needs probabilities=, and is for two classes.")
        if isinstance(reference, Mapping):
            # Before any fit, so that a fault in the user's draws costs no wait.
            truth = read_draws(reference, given, model)
            self._fit(asked)
            result = self._against(GivenDraws(), Fit(truth), None, GivenSampling.of(truth))
            if result.sampling.faults:
                warn(result.sampling.summary(), ConvergenceWarning)
        else:
            if (wanted := reference or NUTS()).sampler == "nutpie":
                # NUTS will need it, and the search for modes is far quicker with it.
                self.setup_seconds += model.compile(wanted.progress)
            self._fit(asked)
            result = self._against_nuts(wanted, reference is not None)
        # Only now, since what fails under the reference too is the fault of no method.
        for failure in self.failures.values():
            warn(". ".join(failure), ConvergenceWarning)
        return result

    def _fit(self, asked: Mapping[str, Method | Mapping[str, Any]]) -> None:
        brought = {
            label: read_draws(value, self.given, self.model, label)
            for label, value in asked.items()
            if isinstance(value, Mapping)
        }
        self.methods = {m: v if isinstance(v, Method) else GivenDraws(m) for m, v in asked.items()}
        # A model that has no density to climb is no fault of one method.
        self.model.start()
        for seed, (label, method) in enumerate(self.methods.items(), self.seed + 1):
            try:
                own = brought.get(label)
                fit, seconds = (_checked(label, own), None) if own else self._timed(method, seed)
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

    def _against_nuts(self, wanted: NUTS, is_explicit: bool) -> Comparison:
        from bayeslin.pymc_model import reference as nuts

        runs: tuple[NUTS, ...] = ()
        settings: NUTS | None = nuts.suited(self.model, wanted)
        while settings is not None:
            runs, start = (*runs, settings), time.perf_counter()
            fit = nuts.sample(self.model, settings, self.seed)
            seconds, chains = time.perf_counter() - start, cast(SampledPosterior, fit.posterior)
            self.setup_seconds += fit.setup_seconds
            run = NutsSampling(None, runs, is_explicit, diagnose(chains), self.setup_seconds)
            result = self._against(settings, fit, seconds - fit.setup_seconds, run)
            second = result.second_mode
            # Longer chains will not cross where these never did.
            is_stuck = second and second.missed and second.visited in (0, 1)
            is_hopeless = is_stuck or any(causes.separate_chains(chains))
            settings = None if is_hopeless else run.next_run(answer_is_open(result))
            if settings and run.faults:
                self.needed_draws = settings.draws
        warn_if_untrusted(chains)
        return result

    def _against(
        self, method: Method, fit: Fit, seconds: float | None, sampling: Sampling
    ) -> Comparison:
        fit = replace(fit, converged=not sampling.faults)
        truth = _Fitted(method, fit, seconds, self.outputs.values(fit.posterior, self.seed))
        every = {**self.fitted, method.name: truth}
        values = {label: one.values for label, one in every.items()}
        judged, quantities, left_out = self.outputs.compared(values)
        modes = None
        if isinstance(method, NUTS) or self.model.size <= _MOST_SEARCHED:
            modes = self.model.visited_modes(cast(DrawnPosterior, fit.posterior))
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
        named = {"var_names": self.var_names, "probabilities": self.probabilities}
        options = {name: Writer().write(own) for name, own in named.items() if own is not None}
        options |= {"reference": "reference"} if isinstance(sampling, GivenSampling) else {}
        subject = ModelSubject(
            library="Bambi" if bambi_models.is_bambi(self.given) else "PyMC",
            listing=self.model.listing,
            statements=bambi_models.statements(self.given) | self.outputs.statements(left_out),
            fits={label: own.draws for label, own in values.items()},
            methods=self.methods,
            options=options,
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
        found = {nuts.name: fitting_code(nuts, is_bambi, 0, np.ones(1))}
        for method, fit, *_ in self.fitted.values():
            found[method.name] = fitting_code(method, is_bambi, fit.iterations, fit.posterior.sd)
        return found

    def _rows(self, reference: Record) -> ComparedRows | None:
        if (variable := self.outputs.rows) is None:
            return None
        proba = reference.probabilities[reference.predictive].value
        names = variable.coords[0] if variable.shape else [variable.name]
        classes = name_array(map(str, variable.coords[1])) if variable.coords[1:] else np.arange(2)
        labels, shares = name_array(map(str, names)), proba.mean(axis=0)
        return ComparedRows("row", labels, np.ones(len(proba)), None, classes, shares)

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


def _asked(methods: Any) -> dict[str, Method | Mapping[str, Any]]:
    """By label, a method or the user's draws."""

    def read(value: object, label: str | None) -> Method | Mapping[str, Any]:
        if isinstance(value, Mapping) and label is not None:
            return value
        if not isinstance(value, str):
            raise ValueError(
                f"A model's methods are {listing(m.name for m in METHODS)}, or draws under a "
                'label, as in methods={"mine": draws}.'
            )
        if lacking := (found := choose_method(value, METHODS, "A PyMC model")).obstacle(None):
            raise ValueError(f"{found.title} needs {lacking}")
        return found

    # A tree of draws is a mapping too, but its keys are no labels.
    listed = [methods] if isinstance(methods, Mapping) and "posterior" in methods else methods
    return by_label("laplace" if methods is None else listed, read, [NUTS.name, GivenDraws.name])


def _checked(label: str, draws: Posterior) -> Fit:
    found = faults(diagnose(draws)) if isinstance(draws, SampledPosterior) else []
    if found:
        warn(f"The draws {label!r} cannot be trusted: {'; '.join(found)}.", ConvergenceWarning)
    return Fit(draws, converged=not found)
