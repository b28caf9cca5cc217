"""One run of a fit, as the pipeline in `Fit.run` hands it to a kind."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stretto.data.events import Events
from stretto.inference.chains import Chains
from stretto.inference.checkpoint import Checkpoint
from stretto.inference.model_file import ModelSource
from stretto.inference.workers import Workers

from .record import Record


@dataclass(frozen=True, eq=False)
class Run:
    """`earlier` is the fit whose chains go on, until they hold `settings["draws"]`."""

    events: Events
    source: ModelSource
    settings: dict[str, Any]
    workers: Workers
    checkpoint: Checkpoint | None = None
    earlier: Record | None = None

    def remember(self, stage: str, compute: Callable[[], Any]) -> Any:
        """Do a long stage once, even if the run is interrupted and resumed."""
        return self.checkpoint.remember(stage, compute) if self.checkpoint else compute()

    def sample(
        self,
        build: Callable[[], tuple[Any, Any]],
        after: Chains | None,
        draws: int | None = None,
        **options: Any,
    ) -> Chains:
        """`sample_chains`, until the chains hold `draws`: by default those of the settings."""
        from stretto.inference.runner import sample_chains  # It loads PyMC.

        return sample_chains(
            build,
            draws=(draws or self.settings["draws"]) - (after.draws if after else 0),
            **{name: self.settings[name] for name in ("tune", "chains", "seed")},
            snapshot_every=self.settings["keep_every"],
            workers=self.workers,
            checkpoint=self.checkpoint,
            after=after,
            **options,
        )
