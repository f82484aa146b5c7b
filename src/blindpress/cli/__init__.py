"""The command line: arguments in, messages out. A command is a module with a function `run`."""

import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from blindpress.cli import messages, startup
from blindpress.errors import Error, UsageError
from blindpress.format.key_text import refuse_secret

# A command is imported only when it is called, so that the provider's commands load no key code and no NumPy.
COMMANDS = {
    "keygen": "Make a secret key.",
    "encrypt": "Encrypt images, and any other files, losing nothing.",
    "compress": "Shrink encrypted files, with no key.",
    "decrypt": "Decrypt whatever is left of them.",
    "ls": "List what an archive holds, or held.",
    "info": "Show what anyone can read from encrypted files.",
    "train": "Learn a model from your own images.",
    "verify": "Check that all of an archive is there and sound, and write nothing.",
    "accept": "Give your word for what verify would go on reporting.",
    "rm": "Take paths out of an archive's listing. They stay in its history.",
    "policy": "Show or set an archive's budget, floor, readers and favourites.",
    "tidy": "Keep an archive to its policy: protect, prune, and shrink to the budget.",
    "prune": "Delete the old versions that no recent listing needs.",
    "rekey": "Seal files again for other keys.",
    "share": "Write the provider's part of a scrambled model.",
    "serve": "Serve a folder or bucket over HTTP, with no key.",
    "view": "Look at what is stored, in a local page.",
    "link": "Share a selection as a web page, with a key of its own.",
    "audit": "Show what a provider could see of your images under each scheme.",
    "curve": "Measure quality against size on your images, beside JPEG 2000 and AVIF.",
    "reproduce": "Reproduce the tables and figures of both papers.",
    "demo": "Take a photograph through two schemes, and draw the results.",
    "compile": "Compile ahead of time, so that no later command waits for it.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 0 done, 1 some input failed, 2 wrong usage."""
    app = App(
        name="blindpress",
        help="Encrypt images so that a storage provider with no key can still shrink them.",
        default_parameter=Parameter(negative=(), show_default=False),
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    for position, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"blindpress.cli.{name}:run", name=name, help=summary, sort_key=position)
    try:
        if arguments is None:  # The process is ours.
            arguments = sys.argv[1:]
            startup.speak_utf8()
            if arguments and arguments[0] in COMMANDS:
                with messages.in_charge():
                    startup.import_command(arguments[0])
        for argument in arguments:
            refuse_secret(argument)
        with messages.in_charge():
            status = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
        return status or 0
    except KeyboardInterrupt:
        messages.say("stopped: every file that was written is complete")
        return 130
    except BrokenPipeError:  # Whatever read the output has had enough. Python would flush it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except CycloptsError as error:
        messages.error(UsageError(str(error), "add --help to see how the command is used"))
        return 2
    except Error as error:
        messages.error(error)
        return 2 if isinstance(error, UsageError) else 1
