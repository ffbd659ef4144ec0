"""The command that checks a user's own classifier."""

import fewshift
from fewshift.cli.plumbing import Arguments, Output, api_options, command, new_files, photo_paths
from fewshift.jobs import JobContext


@command
def _check(arguments: Arguments, context: JobContext) -> Output:
    from fewshift.reports.checks import check_text

    targets = new_files(arguments, (".html",))
    check = fewshift.check(
        arguments.get("support"),
        project=arguments.get("project"),
        unlabelled=photo_paths(arguments, "unlabelled"),
        context=context,
        **api_options(arguments),
    )
    for target in targets:
        fewshift.write_check(check, target, context)
    text = check_text(check)
    if worst := next(
        (c for c in check.changes if c.is_clear and c.drop > 0 and not c.is_taught), None
    ):
        text += f"\n\nIf such photos keep their class, teach it with --robust-to {worst.name}."
    return Output(check.summary(), text)
