"""absl flags, on a registry of the command's own so that importing defines none."""

import dataclasses
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from absl import flags

from saim2_jax.errors import InputError

_ASK_FOR_HELP = frozenset(["--help", "-h", "--helpfull"])
_PARSERS: dict[type, flags.ArgumentParser] = {
    bool: flags.BooleanParser(),
    int: flags.IntegerParser(),
    float: flags.FloatParser(),
    str: flags.ArgumentParser(),
}


class _SwitchOrText(flags.BooleanParser):
    def parse(self, argument: Any) -> Any:
        try:
            return super().parse(argument)
        except ValueError:
            return argument


class _SingleFlag(flags.Flag):
    """A flag of one value. It refuses a second, other value, where absl would drop the first."""

    def __init__(
        self, name: str, default: Any, help: str, parser: flags.ArgumentParser, if_twice: str = ""
    ) -> None:
        is_switch = isinstance(parser, flags.BooleanParser)
        super().__init__(parser, flags.ArgumentSerializer(), name, default, help, boolean=is_switch)
        self.is_settled = False
        self._if_twice = if_twice or "Keep one."

    def parse(self, argument: Any) -> None:
        earlier = self.value
        super().parse(argument)
        if self.is_settled and self.value != earlier:
            raise InputError(
                f"--{self.name} takes one value, and was given more than once: as {earlier!r} and"
                f" as {self.value!r}. {self._if_twice}"
            )
        self.is_settled = True


class Flags:
    """A command's flags. After `parse`, `values.name` is a flag's value.

    Args:
        usage: The text at the top of `--help`.
    """

    def __init__(self, usage: str) -> None:
        self.values = flags.FlagValues()
        self.values.set_gnu_getopt()
        self._usage = usage
        self._listed: list[tuple[str | None, str]] = []  # Flags with their help, and headings.
        self._singles: list[_SingleFlag] = []
        self._rare: set[str] = set()
        self._settings: list[str] = []

    def add(
        self,
        name: str,
        default: Any,
        help: str,
        kind: type | None = None,
        listed: bool = True,
        if_twice: str = "",
    ) -> None:
        """Defines a flag.

        Args:
            name: Its name, without dashes.
            default: Its value if it is not given.
            help: Its text in `--help`.
            kind: bool, int, float or str; or list for strings that may be given many times. None
                takes the default's type, and str if that is None.
            listed: Whether `--help` shows it.
            if_twice: What to tell a user who gives it two values, if it takes only one.
        """
        kind = kind or (str if default is None else type(default))
        if name in self.values:
            raise InputError(f"A method's setting cannot be named {name}, as a flag here is.")
        if kind is list:
            flags.DEFINE_multi_string(name, default, help, flag_values=self.values)
        else:
            self._add_single(_SingleFlag(name, default, help, _PARSERS[kind], if_twice))
        if listed:
            self._listed.append((name, help))

    def add_choice(self, name: str, choices: Sequence[str], help: str) -> None:
        """Defines a flag that takes one of a few words.

        Args:
            name: Its name, without dashes.
            choices: Those words. The first is the default.
            help: Its text in `--help`.
        """
        self._add_single(_SingleFlag(name, choices[0], help, flags.EnumParser(choices)))
        self._listed.append((name, f"{' or '.join(choices)}. {help}"))

    def add_switch_or_text(self, name: str, help: str) -> None:
        """Defines a switch that is on by default, and that may be given a text instead.

        Args:
            name: Its name, without dashes.
            help: Its text in `--help`.
        """
        self._add_single(_SingleFlag(name, True, help, _SwitchOrText()))
        self._listed.append((name, help))

    def _add_single(self, flag: _SingleFlag) -> None:
        flags.DEFINE_flag(flag, self.values)
        self._singles.append(flag)

    def heading(self, title: str) -> None:
        """Starts a section of `--help`.

        Args:
            title: The section's title.
        """
        self._listed.append((None, title))

    def add_method(
        self, default: Any, arguments: Sequence[str], main_settings: Sequence[str] = ()
    ) -> None:
        """Defines `--method`, and a flag for each setting of the chosen method.

        Args:
            default: The class whose settings serve if no other method is named.
            arguments: The command line, which may name one.
            main_settings: If given, `--help` lists only these settings, unless a method is named.
        """
        named, method, names = self.peek("method", arguments), default, ""
        if set(named) - {default.name} or _ASK_FOR_HELP.intersection(arguments):
            from saim2_jax.methods.registry import METHODS, make_method  # Slow to import.

            names = ", ".join(METHODS)
            if named and named[-1] != default.name:
                method = make_method(named[-1])
        self.add("method", default.name, f"One of {names}, or your own FILE.py.")
        self.heading(f"Settings of {method.name} (see another's with --method=NAME --help)")
        self.add_settings(method)
        if main_settings and not named:
            self._rare = set(self._settings) - set(main_settings)

    def add_settings(self, method: Any, only: Sequence[str] = ()) -> None:
        """Defines a flag for each of a method's settings.

        Args:
            method: The method or its class.
            only: The settings to define. Empty means all.
        """
        for field in dataclasses.fields(method):
            if field.name in only or not only:
                self.add(field.name, field.default, field.metadata["help"])
                self._settings.append(field.name)

    @staticmethod
    def peek(name: str, arguments: Sequence[str]) -> list[str]:
        """The values of one flag, before the others are defined.

        Args:
            name: The flag's name.
            arguments: The command line.
        """
        alone = Flags("")
        alone.add(name, [], "")
        alone._parse(arguments, known_only=True)
        return alone.values[name].value or []

    def settings(self) -> dict[str, Any]:
        """The method's settings that the user gave, for `make_method`."""
        return {name: self.values[name].value for name in self._settings if self.given(name)}

    def given(self, name: str) -> bool:
        """Whether the user gave a flag, even with its default value.

        Args:
            name: The flag's name.
        """
        return bool(self.values[name].present)

    def arguments(self, without: Sequence[str]) -> list[str]:
        """The flags that the user gave, in a form that gives another process the same values.

        Args:
            without: The names of flags to leave out.
        """
        arguments = []
        for name in sorted(self.values):
            if self.given(name) and name not in without:
                value = self.values[name].value
                arguments += [f"--{name}={v}" for v in (value if type(value) is list else [value])]
        return arguments

    def parse(self, arguments: Sequence[str], required: Sequence[str] = ()) -> bool:
        """Parses the command line. Returns False if the user asked for help, which is then printed.

        Args:
            arguments: The command line after the command's name.
            required: The names of flags that must have a value.
        """
        if _ASK_FOR_HELP.intersection(arguments):
            print(self._help(in_full="--helpfull" in arguments))
            return False
        if leftover := self._parse(arguments):
            raise InputError(f"Unexpected argument {leftover[0]!r}. Flags look like --name=value.")
        if missing := [f"--{name}" for name in required if not self.values[name].value]:
            raise InputError(f"Missing {' and '.join(missing)}. See --help.")
        return True

    def _parse(self, arguments: Sequence[str], known_only: bool = False) -> list[str]:
        """Returns the arguments that are no flags. What follows a flagfile may overrule it."""
        leftover = []
        for typed, flagfile in _around_flagfiles(arguments):
            leftover += self._parse_part(typed, known_only)
            not_typed = [flag for flag in self._singles if not flag.is_settled]
            leftover += self._parse_part(flagfile, known_only)
            for flag in not_typed:
                flag.is_settled = False
        return leftover

    def _parse_part(self, arguments: Sequence[str], known_only: bool) -> list[str]:
        try:
            return self.values(["saim2", *arguments], known_only)[1:]
        except flags.UnrecognizedFlagError as error:
            if not self._settings:
                raise InputError(f"{error}. See --help.".replace("?.", "?")) from error
            from saim2_jax.methods.registry import hint_for

            message = (
                f"{error}. It is neither a flag of this command nor a setting of the chosen "
                f"method, whose settings are {', '.join(self._settings)}."
            )
            raise InputError(message.replace("?.", "?") + hint_for(error.flagname)) from error
        except flags.Error as error:
            raise InputError(str(error)) from error

    def _help(self, in_full: bool) -> str:
        lines = [self._usage.strip(), ""]
        for name, text in self._listed:
            if name is None:
                lines += ["", f"{text}:"]
            elif in_full or name not in self._rare:
                flag = self.values[name]
                shown = "" if flag.default in (None, []) else flag.default
                shown = " ".join(shown) if isinstance(shown, list) else shown
                shown = "" if isinstance(flag.parser, _SwitchOrText) else shown
                title = f"--{name}" if flag.boolean and not flag.default else f"--{name}={shown}"
                lines += [f"  {title}", textwrap.indent(textwrap.fill(text, 90), " " * 6)]
        if self._rare and not in_full:
            lines += ["", "--helpfull also lists the method's other settings."]
        return "\n".join(lines)


def _around_flagfiles(arguments: Sequence[str]) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """Each run of typed arguments, with the `--flagfile` after it. The last run has none."""
    start = 0
    for place, argument in enumerate(arguments):
        if re.match(r"--?flagfile(=|$)", argument):
            end = place + (1 if "=" in argument else 2)
            yield arguments[start:place], arguments[place:end]
            start = end
    yield arguments[start:], []
