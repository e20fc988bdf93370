"""The last step of ``fit`` and ``compare``: write the result files, and print the summary."""

import io
import sys
from argparse import Namespace
from collections.abc import Iterable

from .message_formatting import print_message, print_messages
from .outcome import FitOutcome
from .output_directory import MODEL_FILE, REPORT_FILE, SUMMARY_FILE, save_results
from .render.method import Method
from .render.text import format_json, format_text
from .render.view import ResultView, build_view
from .summary import summarize_fit


def emit_results(
    outcome: FitOutcome, method: Method, args: Namespace, option_names: Iterable[str]
) -> None:
    """Print the messages, write the files of ``--out``, and print the text or the JSON.

    ``option_names`` are the options that the summary records.
    """
    view = build_view(summarize_fit(outcome, method, args, option_names), method)
    print_messages("note", outcome.notes)
    print_messages("warning", outcome.warnings)
    if args.out:
        files = _render_files(outcome, view, args)
        save_results(args.out, files, args.overwrite)
        print_message("note", f"Wrote {', '.join(files)} in {args.out}.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The encoding may lack a character.
    text = format_json(view.summary) if args.json else format_text(view, args.show)
    print(text, end="", flush=True)


def _render_files(outcome: FitOutcome, view: ResultView, args: Namespace) -> dict[str, bytes]:
    """Return the contents of each result file, by its name."""
    # These load matplotlib and openpyxl, which only --out needs.
    from .render.report import render_report
    from .render.report_figures import iter_report_figures
    from .render.spreadsheets import encode_spreadsheets
    from .render.tables import build_result_tables
    from .scoring import serialize_model

    return encode_spreadsheets(build_result_tables(outcome) | view.method.build_tables()) | {
        SUMMARY_FILE: format_json(view.summary).encode(),
        MODEL_FILE: serialize_model(outcome.model, args).encode(),
        REPORT_FILE: render_report(view, iter_report_figures(outcome, view.method, args)).encode(),
    }
