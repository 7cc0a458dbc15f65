"""A public framework of nested pipelines, run unchanged."""

from pathlib import Path

from support import CORPUS, executed, needs_corpus

from rerail.core.factory import Factory
from rerail.store.failures import root_causes

ONE_WORKER_FAILS = {
    "activity": "Execute Worker Pipeline",
    "when": "@equals(string(pipeline().parameters.pipelineId), '2')",
    "error": {"code": "3608", "message": "The worker could not be started."},
}


def procfwk(state, *mocks):
    config = Path(__file__).with_name("procfwk.toml")
    return Factory(CORPUS / "mrpaulandrew__procfwk__DataFactory", config=config, state=state, mocks=mocks)


@needs_corpus
def test_a_failed_worker_is_named_and_only_it_is_rerun(tmp_path):
    with procfwk(tmp_path, ONE_WORKER_FAILS) as factory:
        run = factory.run("02-Parent", fast=True)
        (failure,) = root_causes(run)
        assert (run.status, failure.error["errorCode"]) == ("Failed", "3608")
        called = [step.run.pipeline for step in failure.stack if step.node.kind == "run"]
        assert called == ["02-Parent", "03-Child", "04-Infant"]
    with procfwk(tmp_path) as factory:
        again = factory.rerun(fast=True)
        assert again.status == "Succeeded", again.message
        assert executed(again).count("Execute Worker Pipeline") == 1
        assert "Log Pipeline Running" not in executed(again)
        assert executed(factory.run("02-Parent", fast=True)).count("Pipeline Status Succeeded") == 3
