"""The deployments that Cellwright offers."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from prefect import Flow
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from ..flows.associate import confirm
from ..flows.autorun import autorun
from ..flows.design import design
from ..flows.discover import discover, try_ideas
from ..flows.literature import index_literature
from ..flows.reprocess import reprocess
from ..study.errors import InputError
from ..study.files import digest
from ..study.workspace import Study

NAME = "cellwright"


def deployments(studies: Sequence[Study] = ()) -> list[RunnerDeployment]:
    """One for each flow, and a reprocessing of each study, on its schedule if it has one."""
    offered = [_deployment(flow, NAME) for flow in (discover, try_ideas, confirm, reprocess, autorun, index_literature)]
    offered.append(_deployment(design, NAME, parameters={"wait": True}))
    uses = Counter([NAME, *(study.folder.name for study in studies)])
    for study in studies:
        name = study.folder.name.translate(dict.fromkeys(map(ord, "/%&<>"), "-"))
        offered.append(
            _deployment(
                reprocess,
                name if uses[study.folder.name] == 1 else f"{name}-{digest(study.folder)[:6]}",
                parameters={"study": str(study.folder)},
                schedules=_schedules(study),
                # A run that is due while the last one goes on would find nothing more to do.
                concurrency_limit=ConcurrencyLimitConfig(
                    limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
                ),
            )
        )
    return offered


def _deployment(flow: Flow[..., Any], name: str, **options: Any) -> RunnerDeployment:
    """The code is found by its module's name, so wherever Cellwright is installed."""
    description = (flow.description or "").partition("\n")[0]
    return RunnerDeployment.from_flow(
        flow, name, description=description, entrypoint_type=EntrypointType.MODULE_PATH, **options
    )


def _schedules(study: Study) -> list[Any]:
    try:
        return [Cron(study.settings.schedule, timezone=study.settings.timezone)] if study.settings.schedule else []
    except ValueError as error:
        raise InputError(f'{study.folder / "study.toml"}: {error}. Correct schedule, as in "0 2 * * *".') from None
