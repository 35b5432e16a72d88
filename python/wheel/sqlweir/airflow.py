"""An Airflow task for each model, or for each group of models."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import AirflowSkipException

from sqlweir import _names
from sqlweir.client import Listener, Project
from sqlweir.documents import Execution, Model

__all__ = ["SqlweirRunOperator", "sqlweir_tasks", "task_per_model"]


class SqlweirRunOperator(BaseOperator):
    """One `sqlweir run`. It returns the run's `execution`, and is skipped if all that is due has to wait."""

    template_fields = ("environment", "options")

    def __init__(
        self,
        *,
        project: Project,
        environment: str = "prod",
        select: str | Sequence[str] | None = None,
        options: Sequence[str] = (),
        **arguments: Any,
    ) -> None:
        super().__init__(**arguments)
        self.project = project
        self.environment = environment
        self.select = select
        self.options = list(options)
        self._progress: _Progress | None = None

    def execute(self, context: Any) -> Execution:
        self._progress = _Progress(lambda line: self.log.info("%s", line))
        done = self.project.run(self.environment, select=self.select, options=self.options, listener=self._progress)
        if done["waits"] and not (done["computed"] or done["unchanged"]):
            raise AirflowSkipException("what is due waits for a parent or a signal")
        return done

    def on_kill(self) -> None:
        if self._progress and self._progress.stop:
            self._progress.stop()


class _Progress(Listener):
    def __init__(self, log: Callable[[str], None]) -> None:
        self.log = log
        self.stop: Callable[[], None] | None = None

    def started(self, stop: Callable[[], None]) -> None:
        self.stop = stop

    def line(self, line: str) -> None:
        self.log(line)


def task_per_model(model: Model) -> str:
    """The model's name, as far as a task's id can hold it."""
    return ".".join(_names.parts(model["model"]))


def sqlweir_tasks(
    project: Project,
    *,
    environment: str = "prod",
    select: str | Sequence[str] | None = None,
    deployed: bool = False,
    task_id: Callable[[Model], str] = task_per_model,
    options: Sequence[str] = (),
    **arguments: Any,
) -> dict[str, SqlweirRunOperator]:
    """Adds the selected models' tasks to the current DAG, in the order of the models, and gives them by id.

    The models are those of the files or, with `deployed`, of the environment. Those with the same `task_id` share a
    task. `arguments` go to each operator.
    """
    source = environment if deployed else None
    models = project.ls(environment=source)
    chosen = list(filter(_has_work, models if select is None else project.ls(select, environment=source)))
    task_of = {model["model"]: task_id(model) for model in chosen}
    selectors = defaultdict(list)
    for model in chosen:
        selectors[task_of[model["model"]]].append(model["selector"])
    upstream = _upstream(models, task_of)
    # A model can have work although its parent is skipped, and sqlweir holds back what it must.
    arguments.setdefault("trigger_rule", "none_failed")
    words = ["--no-auto-upstream", *options]
    tasks = {
        name: SqlweirRunOperator(
            task_id=name, project=project, environment=environment, select=group, options=words, **arguments
        )
        for name, group in selectors.items()
    }
    for name, task in tasks.items():
        task.set_upstream([tasks[other] for other in upstream[name]])
    return tasks


def _has_work(model: Model) -> bool:
    return model["kind"] not in ("EXTERNAL", "EMBEDDED") or bool(model["audits"])


def _upstream(models: list[Model], task_of: dict[str, str]) -> dict[str, set[str]]:
    """The tasks that each task comes after. A model without a task hands on those that it comes after."""
    after = {model["model"]: model["after"] for model in models}
    handed_on: dict[str, set[str]] = {}
    upstream: dict[str, set[str]] = defaultdict(set)
    for model in TopologicalSorter(after).static_order():
        earlier = {task for other in after[model] for task in handed_on[other]}
        if model in task_of:
            upstream[task_of[model]] |= earlier - {task_of[model]}
        handed_on[model] = {task_of[model]} if model in task_of else earlier
    try:
        TopologicalSorter(upstream).prepare()
    except CycleError as error:
        chain = " -> ".join(error.args[1])
        raise ValueError(f"these tasks would wait for each other: {chain}; group their models otherwise") from None
    return upstream
