"""The same work for Inspect AI: samples that run a command some number of times, with no model call."""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import sandbox


@solver
def run_commands(count: int, command: str) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        for _ in range(count):
            result = await sandbox().exec(["bash", "-c", command])
            if not result.success:
                raise RuntimeError(result.stderr)
        state.output.completion = "1"
        return state

    return solve


@task
def commands(samples: int, count: int, seconds: int, compose: str) -> Task:
    return Task(
        dataset=[Sample(input="Report it.", target="1") for _ in range(samples)],
        solver=run_commands(count, f"sleep {seconds}" if seconds else "true"),
        scorer=includes(),
        sandbox=("docker", compose) if count else None,
    )
