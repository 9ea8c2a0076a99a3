"""Errors as a neuro's author should see them."""

import traceback

# Where `neo skill build` puts things for componentize-py.
STAGE = "/0/"
APP = f"{STAGE}app/"
PACKAGES = f"{STAGE}packages/"
LIBRARY = "/python/"
# Frames that are not worth showing: the SDK's, whether or not the neuro is built, and the import system's.
HIDDEN = (f"{STAGE}neo/", "/usr/local/lib/neo/", "<frozen")


class BuildError(Exception):
    """Its message says it all."""


def short_path(path: str) -> str:
    for folder in (APP, PACKAGES, LIBRARY, STAGE):
        path = path.removeprefix(folder)
    return path


def describe(error: BaseException) -> tuple[str, str | None]:
    """Its traceback from the neuro's own code on, and the last line of that code which it passed."""
    whole = traceback.TracebackException.from_exception(error)
    own = [frame for frame in whole.stack if frame.filename.startswith(APP)]
    place = f"{short_path(own[-1].filename)}:{own[-1].lineno}" if own else None
    ahead = [whole]
    while ahead:
        part = ahead.pop()
        start = next(
            (index for index, frame in enumerate(part.stack) if frame.filename.startswith(APP)), len(part.stack)
        )
        part.stack[:] = [frame for frame in part.stack[start:] if not frame.filename.startswith(HIDDEN)]
        ahead += filter(None, [part.__cause__, part.__context__, *(part.exceptions or [])])
    text = "".join(whole.format())
    for folder in (APP, PACKAGES, LIBRARY):
        text = text.replace(f'File "{folder}', 'File "')
    return text, place
