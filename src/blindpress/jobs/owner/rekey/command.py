"""All of `rekey`: which kind of work each input needs."""

from collections.abc import Sequence
from itertools import chain

from blindpress.archive.selection import Selection
from blindpress.batch.stores import Address
from blindpress.errors import UsageError
from blindpress.format.container import Index
from blindpress.jobs.owner.inputs import open_inputs
from blindpress.jobs.owner.reader import correct_dates
from blindpress.jobs.owner.rekey.copy import Copy
from blindpress.jobs.owner.rekey.in_place import InPlace
from blindpress.jobs.owner.rekey.loose import LooseFolder, plan_loose
from blindpress.jobs.owner.rekey.sealing import Reseal
from blindpress.jobs.plans import name_outputs
from blindpress.jobs.reports import OnProgress, Report, Workload, followed
from blindpress.jobs.runner import Runner


def rekey(
    inputs: Sequence[Address],
    output: Address | None,
    work: Reseal,
    selection: Selection,
    runner: Runner,
    *,
    plain: bool | None,
    protect: Sequence[Address],
    progress: OnProgress[Index] | None,
) -> Report[Index]:
    in_place = output is None
    if in_place and plain is not None:
        raise UsageError("a store keeps its way of naming", "give -o a new folder")
    files, folders = open_inputs(inputs, output, work.wishes.ring, selection)
    jobs: list[LooseFolder] = []
    for folder in folders:
        if selection.by_facts:
            correct_dates(folder.inventory)
        out = folder.place_in(files.folder) if files.folder else None
        becomes_archive = out is not None and (selection.picks or plain is not None)
        if not folder.inventory.catalogue.id and not becomes_archive:
            jobs.append(LooseFolder(folder, out, selection, work))
        elif out:
            jobs.append(Copy(folder, out, selection, work, plain))
        else:
            jobs.append(InPlace(folder, None, selection, work))
    selection.report_unmatched(refuse=in_place)
    for job in jobs:
        if isinstance(job, InPlace) and not work.dry_run:
            job.inventory.store.sweep()  # What a killed run left may fill the disk.
            job.inventory.require_changeable_store()
    if not in_place:
        name_outputs(files, str, protect)
    single = plan_loose(files.tasks, work.wishes)
    single.left_out += files.left_out
    single.in_place = in_place and not work.dry_run
    outcomes = chain(runner.run(work, single), *(job.outcomes(runner) for job in jobs))
    workload = Workload.of(chain(single.tasks, *(job.plan.tasks for job in jobs)))
    return Report(list(followed(outcomes, workload, progress)))
