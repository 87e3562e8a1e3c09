"""Generated kernels against the interpreter, and generated samplers against enumeration, on random structures.

Each structure takes some seconds to compile, so `make kernels` tries more of them than `make test` does.
"""

import math
import os
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch

from ppl_lda.compiler import lowering
from ppl_lda.compiler.indexing import Layout, index
from ppl_lda.compiler.running.cvb0 import Expected
from ppl_lda.compiler.running.e_step import EStep
from ppl_lda.compiler.running.gibbs import Chain
from ppl_lda.engines import Problem
from ppl_lda.graph import exact
from ppl_lda.kernels import load_backend
from ppl_lda.kernels.reads import Assignments, Expectations
from ppl_lda.ppl import MeanField
from tests import oracles
from tests.compiler import stories
from tests.compiler.stories import Story
from tests.edits import Edited, roundabout

CORPUS = stories.corpus()
SEEDS = range(*map(int, os.environ["STRUCTURES"].split(":"))) if "STRUCTURES" in os.environ else [0, 1]
EVERY_SEED = pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=pytest.mark.xdist_group(f"structure {seed}")) for seed in SEEDS]
)


def bound(model, corpus=CORPUS):
    """The graph on the whole corpus, with a guide far from its optimum."""
    problem = Problem(model, corpus)
    with problem.isolated():
        params = {name: 3 * torch.rand_like(value) + 0.05 for name, value in problem.start().items()}
        for _ in range(4):  # by then it is a graph that is bound, and no trace
            with problem.reading(params, problem.batch()) as structure:
                pass
    return structure


@EVERY_SEED
def test_the_bound_and_its_gradient_are_the_interpreter_s(seed, small_tasks):
    structure = bound(Story(seed))
    logs = MeanField().logs(structure)
    found, expected = EStep(structure, logs).evidence(logs), exact.data_term(structure, logs)
    assert found.item() == pytest.approx(expected.item(), rel=1e-5)
    if centre := [value for name, value in structure.params.items() if name == "centre"]:
        slopes = (torch.autograd.grad(total, centre, retain_graph=True)[0] for total in (found, expected))
        np.testing.assert_allclose(*slopes, rtol=1e-3, atol=1e-4)


@EVERY_SEED
@pytest.mark.parametrize("plug_in", [False, True])
@torch.no_grad()
def test_so_is_the_e_step(seed, plug_in, small_tasks):
    mean_field = MeanField(iterations=4, tolerance=0, point_mixes=plug_in)
    ours, theirs = bound(Story(seed)), bound(Story(seed))
    shared = {table.name: mean_field.log(table) for table in ours.global_tables}
    counts = EStep(ours, shared).converge(4, 0, plug_in)
    for name, expected in mean_field.converge_tables(theirs, afresh=False).items():
        np.testing.assert_allclose(counts[name], expected, rtol=1e-3, atol=1e-4)
    for table in theirs.local_tables:
        np.testing.assert_allclose(ours.tables[table.name].posterior, table.posterior, rtol=1e-3, atol=1e-4)


def interpreted(structure):
    layout = Layout(structure)
    return layout, index(structure, layout), layout.join(structure.priors)


@EVERY_SEED
@torch.no_grad()
def test_so_is_a_sweep_of_cvb0(seed, monkeypatch):
    structure = bound(Story(seed))
    if structure.outer_latents and structure.sizes("token"):
        pytest.skip("CVB0 refuses discrete sites on two levels")
    monkeypatch.setattr(Expected, "_grid_size", lambda self: 1)
    generated = Expected(structure, np.random.default_rng(0))
    layout, model, prior = interpreted(structure)
    state = Expectations(model, prior, torch.float32, np.random.default_rng(0))
    state.phi[:] = generated.joint().flatten(0, -2).T
    state.n_cell[1:] = layout.join(generated.expected())[1:]
    state.n_row[:] = model.by_row(state.n_cell)
    for _ in range(2):
        generated.sweep()
        load_backend("numba").derived_cvb0_sweep(state)
    np.testing.assert_allclose(generated.joint().flatten(0, -2).T, state.phi, atol=1e-4)
    for name, counts in generated.expected().items():
        np.testing.assert_allclose(counts, layout.view(state.n_cell, name), atol=1e-3)


TINY = stories.with_fields([[["0", "0"]], []], [[], [["1"]]], [1, 0])


def every_state(structure):
    """The interpreter's sampler, with a chain for each assignment."""
    _, model, prior = interpreted(structure)
    n_units = len(structure.blocks.document)
    shape = [model.n_c] * n_units + [model.n_z] * int(structure.batch.count.sum())
    digits = torch.tensor(np.indices(shape).reshape(len(shape), -1).T)
    return shape, with_values(model, prior, digits[:, :n_units], digits[:, n_units:])


def with_values(model, prior, c, z):
    state = Assignments(model, prior, len(c), np.random.default_rng(0))
    state.c, state.z = c, z
    state.n_cell = state.recount()
    state.n_row = model.by_row(state.n_cell)
    state.recompute_log_joint()
    return state


def joint_values(chain, structure):
    """c and z, as the interpreter numbers them."""
    values = chain.assignments()
    lengths = {structure.outer: len(structure.blocks.document), "token": int(structure.batch.count.sum())}
    return [
        np.ravel_multi_index([values[site].numpy() for site in sizes], list(sizes.values()))
        if sizes
        else np.zeros(n, int)
        for sizes, n in ((structure.sizes(level), n) for level, n in lengths.items())
    ]


@EVERY_SEED
@pytest.mark.parametrize("is_parallel", [False, True])
@torch.no_grad()
def test_a_sampler_keeps_true_counts_and_a_true_log_joint(seed, is_parallel, small_tasks):
    structure, random = bound(Story(seed)), np.random.default_rng(0)
    chain = Chain(structure, is_parallel, random)
    assert (chain.size > 1) == is_parallel or not structure.outer_latents
    for _ in range(5):
        chain.sweep(random)
    layout, model, prior = interpreted(structure)
    state = with_values(model, prior, *(torch.tensor(own)[None] for own in joint_values(chain, structure)))
    for name in structure.tables:
        np.testing.assert_array_equal(chain.table(name), layout.view(state.n_cell[0], name))
    assert float(chain.log_joint) == pytest.approx(float(state.log_joint), abs=1e-3)


@EVERY_SEED
def test_a_sampler_matches_the_exact_posterior(seed):
    structure, random = bound(Story(seed), TINY), np.random.default_rng(0)
    if math.prod(structure.latents.values()) > 19:
        structure = bound(Story(seed, width=4), TINY)
    assert_matches_enumeration(structure, random)


def test_a_mistake_in_a_plan_fails_the_same_test(monkeypatch):
    def without_totals(lowered):
        plan = true_plan(lowered)
        reads = [replace(own, lanes="none", start=replace(own.start, scope=())) for own in plan.reads]
        return replace(
            plan,
            reads=tuple(
                wrong if own.store.kind == "totals" else own for own, wrong in zip(plan.reads, reads, strict=True)
            ),
        )

    structure, true_plan = bound(Edited(3, 0.3, 0.1, tokens=roundabout), TINY), lowering.Lowered._plan
    assert_matches_enumeration(structure, np.random.default_rng(0))
    monkeypatch.setattr(lowering.Lowered, "_plan", without_totals)
    with pytest.raises(AssertionError, match="frequency_p_value"):
        assert_matches_enumeration(structure, np.random.default_rng(0))


def assert_matches_enumeration(structure, random):
    shape, states = every_state(structure)
    posterior = states.log_joint.nan_to_num(-np.inf, -np.inf).softmax(0).numpy()
    chain, drawn = Chain(structure, False, random), []
    for _ in range(3000):
        for _ in range(4):
            chain.sweep(random)
        drawn.append(np.concatenate(joint_values(chain, structure)))
    assert (posterior[np.ravel_multi_index(np.transpose(drawn), shape)] > 0).all()

    def summaries(digits):
        """Each value, and whether each two are alike. Whole assignments are too many for their frequencies."""
        alike = [first == second for first, second in combinations(digits, 2)]
        return [*digits, *(np.asarray(own, int) for own in alike)]

    every = summaries(np.indices(shape).reshape(len(shape), -1))
    for own, found in zip(every, summaries(np.transpose(drawn)), strict=True):
        expected = np.bincount(own, posterior)
        if (expected * len(drawn) >= 5).sum() > 1:
            assert oracles.frequency_p_value(found, expected) > oracles.FALSE_ALARM / len(every)
