"""The error for a user's mistake, and the wording that such errors share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file and the cause; the command prints it without a traceback."""


@contextmanager
def reading(origin: object) -> Iterator[None]:
    """Report whatever a third-party parser raises as a fault of the file `origin`."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{origin}: not UTF-8 text; save it again as UTF-8") from error
    except Exception as error:
        cause = getattr(error, "strerror", None) or getattr(error, "error_string", None) or error
        raise InputError(f"{origin}: cannot be read: {str(cause).strip()}") from error


def listed(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, cutting a long list short."""
    items = [str(name) for name in names]
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the known names closest to a mistyped one, or lists them all."""
    known = sorted(known)
    close = get_close_matches(name, known, cutoff=0.5)
    return f"Did you mean {listed(close)}?" if close else f"Choose from: {listed(known, 20)}."
