"""The template renderer, held against Jinja itself."""
import json
import os
import random
import re
import subprocess
import warnings

import jinja2
import pytest

from support.programs import BUILD, environment

VARIABLES = {
    "name": "protein", "module": "gromacs/2018.3", "gpu": True, "hyperthreading": False,
    "n_nodes": 4, "time": 15, "formatted_time": "00:20:00", "multidir": "", "ratio": 0.75,
    "files": ["a.tpr", "B.ndx"], "queues": {"gpu": "v100", "cpu": "medium"}, "account": None,
}
SEEDS = range(int(os.environ.get("JOBGAUGE_TEMPLATE_SEEDS", 2)))


def render_all(templates):
    request = json.dumps({"templates": templates, "variables": VARIABLES})
    result = subprocess.run([BUILD / "tests" / "render-templates"], input=request, text=True,
                            capture_output=True, env=environment(), timeout=120)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def render(template):
    return render_all([template])[0]


def jinja(template):
    """What MDBenchmark would write, or None where it would fail."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return jinja2.Environment().from_string(template).render(VARIABLES)
    except Exception:
        return None


class Writer:
    """Random templates. Operands mostly have the right type, and brackets are often left out."""

    FORMS = {
        "I": ["I + I", "I - I", "I * I", "I // I", "I % I", "(I)|abs ** 2", "-I", "+I", "S|length",
              "N|int", "S|int", "S|int(7)", "L|count", "L|sum", "L|max", "L|min", "L|first",
              "L|last", "L[I]", "L.0", "missing|default(I)", "I|round", "B + I"],
        "N": ["I", "I / I", "N + N", "N - N", "N * N", "N / N", "N // N", "N % N", "N|abs", "-N",
              "time ** (I % 5 - 2)", "N|round", "N|round(2)", "N|round(1, 'ceil')", "S|float",
              "N|round(method='floor')", "I|float"],
        "S": ["S ~ A", "(S + S)", "S * 2", "S|upper", "S|lower", "S|capitalize", "S|title",
              "S|trim", "S|trim(S)", "S|replace(S, S)", "S|replace(S, A, 1)", "A|string",
              "S|string|reverse", "S[I]", "S[I:]", "S[:I]", "S[I:I:-1]", "S[::2]", "W|join(S)",
              "(S).strip()", "(S).lstrip(S)", "(S).rstrip()", "(S).upper()", "W|max", "W|first",
              "', '.join(W)", "'%s-%03d' % (A, I)", "'%5.2f%%'|format(N)", "'%-6s|%+d' % (S, N)",
              "'%g %e %.2s' % (N, N, S)", "S|default(S, true)", "queues.gpu", "queues[S]",
              "L|join", "queues.get(S, S)", "{'a': S, 'b': S, 'a': S}['a']"],
        "B": ["N < N", "N <= N < N", "N > N", "S >= S", "A == A", "A != A", "L < L", "not A",
              "B and B", "B or B", "S in S", "A in L", "S not in W", "S in queues", "I in (I, I)",
              "(N is lessthan 30)", "N is greaterthan(N)", "(I is equalto 4 or B)", "(I is odd)",
              "(I is not even)", "(I is divisibleby 3)", "I is in(L)", "(A is defined)",
              "(A is undefined)", "(A is none)", "(A is string)", "(A is number)", "(A is integer)",
              "(A is float)", "(A is boolean)", "(A is true)", "(A is false)", "(A is mapping)",
              "(A is sequence)", "(A is iterable)", "(S is lower)", "(S is upper)", "N is ge(N)",
              "N is le(N)", "A is ne(A)", "(A is sameas false)", "(S).startswith(S)",
              "(S).endswith((S, S))"],
        "L": ["[I, I]", "[I,]", "L + L", "L * 2", "L[I:I]", "L|sort", "L|sort(reverse=true)",
              "L|reverse|list", "range(I % 5)|list", "range(I % 9, I % 7, -2)|list"],
        "W": ["[S, S, S]", "(S).split()", "(S).split('/')", "(S).split('a', 1)", "S|list", "W|sort",
              "queues.keys()|list", "queues.values()|list"],
        "A": ["I", "N", "S", "B", "L", "W", "(A, A)", "(A,)", "[A, A]", "{S: A}", "A or A",
              "A and A", "(A if B)", "A if B else A if B else A", "queues.items()|list"],
    }
    LEAVES = {
        "I": ["0", "1", "2", "3", "(-1)", "7", "60", "1_000", "n_nodes", "time", "i"],
        "N": ["0.5", "2.675", "2.5", "1e3", "1.5e-7", "0.1", "1e16", "ratio", "time"],
        "S": ["''", "'a'", "'/'", '"it\'s"', "' A b-c '", "'12'", "'-3.5'", "'é\\n\\x41\\d'",
              "'}}'", "('g' \"pu\")", "name", "module", "multidir", "formatted_time"],
        "B": ["true", "False", "gpu", "hyperthreading"],
        "L": ["[]", "[3, 1, 2]"],
        "W": ["files"],
        "A": ["missing", "none", "account", "x", "y", "()", "name", "time", "queues"],
    }
    TEXTS = ["#SBATCH -N ", "\n", "\r\n", "  ", "\n\n\t", "${HOME} ", "é\u00a0", "} %} #} ", "a"]

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def expression(self, kind="A", depth=3):
        if self.random.random() < 0.02:
            kind = self.pick("ISBLA")
        if depth == 0 or self.random.random() < 0.15:
            return self.pick(self.LEAVES[kind])

        def operand(match):
            text = self.expression(match[0], depth - 1)
            return f"({text})" if self.random.random() < 0.7 else text
        return re.sub(r"\b[INSBLWA]\b", operand, self.pick(self.FORMS[kind]))

    def tag(self, text, brackets="{%%}"):
        signs = ["", "", "-"] + ["+"] * (brackets != "{{}}")
        space = self.pick([" ", " ", "\n"])
        return f"{brackets[:2]}{self.pick(signs)} {text}{space}{self.pick(signs)}{brackets[2:]}"

    def statement(self, depth, in_loop):
        def block(text, loop=in_loop):
            return self.tag(text) + self.body(depth - 1, loop)

        def sometimes(text):
            return self.pick(["", text])

        def small(kind):
            return f"({self.expression(kind, 1)})"
        kind = self.pick(["text", "text", "output", "set", "comment", "raw", "loop"]
                         + ["if", "for", "pairs", "capture"] * (depth > 0))
        if kind == "if":
            return (block("if " + small("B")) + sometimes(block("elif " + small("A")))
                    + sometimes(block("else")) + self.tag("endif"))
        if kind == "for":
            return (block(f"for i in {small('L')}{sometimes(' if i is odd')}", True)
                    + sometimes(block("else")) + self.tag("endfor"))
        if kind == "pairs":
            return block("for x, y in queues.items()", True) + self.tag("endfor")
        if kind == "capture":
            return block("set y") + self.tag("endset")
        if kind == "set":
            return self.tag(self.pick([f"set x = {small('A')}", f"set i, y = {small('I')}, x"]))
        if kind == "loop" and in_loop:
            fields = "index index0 revindex revindex0 first last length previtem nextitem".split()
            return self.tag("loop." + self.pick(fields), "{{}}")
        if kind == "comment":
            return self.tag("it's {{ a {% note", "{##}")
        if kind == "raw":
            return self.pick(["{% raw %}", "{%- raw -%}"]) + " ${#a[@]} {{ \n" + self.tag("endraw")
        if kind == "output":
            return self.tag(self.pick(["x", "y", "i", small("A")]), "{{}}")
        return self.pick(self.TEXTS)

    def body(self, depth=2, in_loop=False):
        return "".join(self.statement(depth, in_loop) for _ in range(self.random.randint(1, 5)))

    def mutated(self, text):
        at = self.random.randrange(len(text))
        return text[:at] + self.pick(["", *"{}%#-()[]'\",.|\\ 0"]) + text[at + self.pick([0, 1]):]


# What Python allows and the subset refuses by name. A bad slice fails in Jinja too, unless it is
# made of constants.
BEYOND = re.compile(r"64 bits|is not supported|the format takes|too much work|larger than|\[:\]")


def check_against_jinja(templates):
    rendered = 0
    for template, ours in zip(templates, render_all(templates), strict=True):
        if not BEYOND.search(ours.get("error", "")):
            assert ours.get("text") == jinja(template), (template, ours)
        rendered += "text" in ours
    assert rendered > len(templates) / 2


@pytest.mark.parametrize("seed", SEEDS)
def test_random_expressions_match_jinja(seed):
    writer = Writer(seed)
    check_against_jinja([f"{{% set i = 5 %}}{{{{ {writer.expression(kind)} }}}}"
                         for kind in "INSBLWA" * 120])


@pytest.mark.parametrize("seed", SEEDS)
def test_random_templates_match_jinja(seed):
    writer = Writer(seed)
    check_against_jinja(["{% set i = 5 %}" + writer.body() for _ in range(150)])


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_templates_render_or_name_a_line(seed):
    writer = Writer(seed)
    templates = [writer.mutated(writer.body() + f"{{{{ {writer.expression()} }}}}")
                 for _ in range(1000)]
    errors = [result["error"] for result in render_all(templates) if "error" in result]
    assert 100 < len(errors) < 900
    assert all(re.match(r"line [1-9]\d*: \S", error) for error in errors)


@pytest.mark.parametrize("template, text", [
    ("{{ time / 60 }} {{ 60 / 60 }} {{ 10 / 60 }}", "0.25 1.0 0.16666666666666666"),
    ("{{ 30 * n_nodes }} {{ time - 5 }} {{ gpu }}", "120 10 True"),
    ("[{{ version }}]{% if version in ['2018', '2019'] %}old{% endif %}", "[]"),
    ("a\r\n{%- if time is lessthan 30 and n_nodes <= 32 %}\r\nb\r\n{%- endif %}\r\n", "a\nb"),
    ("{% if gpu %}\nx\n{% endif %}\n\n", "\nx\n\n"),
    ("{{ module.split('/')[1] }} {{ formatted_time[:-3] }}", "2018.3 00:20"),
    ("{% set time = time + 5 %}{{ '%02d:%02d' % (time // 60, time % 60) }}", "00:20"),
    ("{% for i in range(3) %}{{ t }}{% set t = i %}{% endfor %}{{ t }}", ""),
    ("{{ {'a': {'b': 1}}.a.b }}", "1"),
    ("", ""),
])
def test_job_script_idioms(template, text):
    assert render(template) == {"text": text}
    assert jinja(template) == text


def test_byte_order_mark_is_dropped():
    assert render("\ufeff#!/bin/bash\n") == {"text": "#!/bin/bash"}


@pytest.mark.parametrize("template, message", [
    ("{% include 'base' %}", 'the tag "include" is not supported'),
    ("{% macro m() %}\n{% endmacro %}", 'the tag "macro" is not supported'),
    ("{% if false %}{{ name|urlize }}{% endif %}", 'the filter "urlize" is not supported'),
    ("{{ name is callable }}", 'the test "callable" is not supported'),
    ("{{ name.zfill(3) }}", 'the method "zfill" is not supported'),
    ("{% set n = namespace(a=1) %}", 'the function "namespace" is not supported'),
    ("{{ name.upper }}", '"upper" of a string is not supported'),
    ("{% if gpu %}\n\n", '"if" has no "endif"'),
    ("{% for i in files %}{% endif %}", 'expected "endfor" for the "for" on line 3'),
    ("{% endif %}", '"endif" belongs to no open block'),
    ("{% if gpu %}{%- endif\n\n#$ -cwd", '"#" cannot stand in a tag; is this one closed?'),
    ("{{ name }\n", 'the tag has no closing "}}"'),
    ("echo ${#array[@]}\n", '"{#" opens a comment'),
    ("{{ nodes * 30 }}", '"nodes" is undefined'),
    ("{{ name + 1 }}", '"+" cannot take a string and an integer'),
    ("{{ 1 / (time - 15) }}", "division by zero"),
    ("{{ 2 ** 64 }}", "an integer does not fit in 64 bits"),
    ("{{ name|replace('a') }}", '"replace" lacks an argument'),
    ("{{ name|upper(1) }}", '"upper" has too many arguments'),
    ("{{ '\\0' }}", "a string holds a bad escape"),
])
def test_refusals_name_the_line(template, message):
    assert render("#!/bin/bash\n{# note #}\n" + template)["error"].startswith("line 3: " + message)


def test_templates_at_the_limits_render():
    cases = {
        "x" * 2**20: "x" * 2**20,
        "{% if gpu %}" * 64 + "{{" + "(" * 64 + "1" + ")" * 64 + "}}" + "{% endif %}" * 64: "1",
        "{{ 0" + "+1" * 100_000 + " }}": "100000",
        "{% if 0 %}" + "{% elif 0 %}" * 50_000 + "{% else %}x{% endif %}": "x",
        "{% for i in range(100000) %}{{ i % 2 }}{% endfor %}": "01" * 50_000,
        "{% for i in range(16384) %}" + "x" * 1024 + "{% endfor %}": "x" * 2**24,
    }
    for result, text in zip(render_all(list(cases)), cases.values(), strict=True):
        assert result.get("error") is None
        assert result["text"] == text


@pytest.mark.parametrize("template, message", [
    ("x" * (2**20 + 1), "larger than 1 MiB"),
    ("{% if gpu %}" * 65 + "{% endif %}" * 65, "more than 64 levels"),
    ("{{" + "(" * 65 + "1" + ")" * 65 + "}}", "more than 64 levels"),
    ("{{ " + "not " * 100_000 + "1 }}", "more than 64 levels"),
    ("{{ " + "-" * 100_000 + "1 }}", "more than 64 levels"),
    ("{% set a = [a] %}" * 65, "more than 64 levels"),
    ("{% for i in range(16385) %}" + "x" * 1024 + "{% endfor %}", "larger than 16 MiB"),
    ("{% set name = name ~ name %}" * 40, "larger than 16 MiB"),
    ("{{ range(10 ** 15)|length }}", "too much work"),
    ("{{ [1] * 10 ** 15 }}", "too much work"),
    ("{% for i in range(99) %}" * 9 + "{% endfor %}" * 9, "too much work"),
    ("{% set a = [a, a] %}" * 60 + "{{ a == a }}", "too much work"),
], ids=lambda text: text[:24])
def test_templates_past_the_limits_are_refused(template, message):
    assert message in render(template)["error"]
