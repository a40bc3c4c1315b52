/* The command and option tables, written out for shells and for readers. */
#include "base/run.h"
#include "base/variables.h"
#include "base/version.h"
#include "cli/command.h"
#include "cli/output.h"
#include "project/settings_table.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

struct command_list {
    VEC_FIELDS(const struct command *);
};

struct option_list {
    VEC_FIELDS(const struct option_spec *);
};
/* The command's own options, and then those that every command takes. */
struct option_list all_options(struct arena *a, const struct command *command);

/* What a shell can offer for a value. */
enum offer_kind { OFFER_NOTHING, OFFER_WORDS, OFFER_FILES, OFFER_FOLDERS };
struct offer {
    enum offer_kind kind;
    const char *words; /* with spaces between them */
};

static struct command_list visible_commands(struct arena *a,
                                            const struct command *const *commands) {
    struct command_list list = {0};
    for (const struct command *const *command = commands; *command; command++)
        if (!(*command)->hidden)
            *VEC_ADD(a, &list) = *command;
    return list;
}

struct option_list all_options(struct arena *a, const struct command *command) {
    const struct option_spec *tables[] = {command->options, common_option_specs};
    struct option_list list = {0};
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        for (const struct option_spec *spec = tables[i]; spec && spec->name; spec++)
            *VEC_ADD(a, &list) = spec;
    return list;
}

/* Judged by the first word of a synopsis, which may be NULL: `DIR`, `WHEEL...`, `info|prune`. */
static struct offer offer_for(struct arena *a, const char *synopsis) {
    static const char *const folders[] = {"DIR", "ROOT", "SITE", "PARTS", NULL};
    static const char *const files[] = {"FILE", "PATH", "EXE", "WHEEL", "SDIST", "--", NULL};
    struct strlist words = str_split(a, synopsis ? synopsis : "", " ");
    struct strlist choices = str_split(a, words.count ? words.items[0] : "", "|[].,");
    if (choices.count && isalnum((unsigned char)*choices.items[0]) &&
        !isupper((unsigned char)*choices.items[0]))
        return (struct offer){OFFER_WORDS, strlist_join(a, &choices, " ")};
    struct offer offer = {OFFER_NOTHING};
    for (size_t i = 0; i < choices.count; i++) {
        if (str_in(choices.items[i], files))
            return (struct offer){OFFER_FILES};
        if (str_in(choices.items[i], folders))
            offer.kind = OFFER_FOLDERS;
    }
    return offer;
}

/* bash. */

static const char bash_head[] =
    "# Made by `warpwheel generate bash`.\n"
    "_warpwheel_offer() {\n"
    "    COMPREPLY=($(compgen -W \"$1\" -- \"$word\"))\n"
    "}\n\n"
    "_warpwheel() {\n"
    "    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD-1]}\n"
    "    # bash makes three words of `--option=value`.\n"
    "    [[ $word == = ]] && word=\n"
    "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD-2]}\n"
    "    COMPREPLY=()\n"
    "    local at=1\n"
    "    while ((at < COMP_CWORD)) && [[ ${COMP_WORDS[at]} == -* ]]; do ((at++)); done\n";

static const char *bash_statement(struct arena *a, struct offer offer) {
    if (offer.kind == OFFER_WORDS)
        return str_printf(a, "_warpwheel_offer '%s'", offer.words);
    if (offer.kind == OFFER_NOTHING)
        return ":";
    return offer.kind == OFFER_FILES ? "compopt -o default" : "compopt -o dirnames";
}

static void add_bash_command(struct arena *a, struct strbuf *text, const struct command *command) {
    struct option_list options = all_options(a, command);
    struct strlist names = {0};
    strbuf_addf(a, text, "    %s)\n        case \"$before $word\" in\n", command->name);
    for (size_t i = 0; i < options.count; i++) {
        const struct option_spec *spec = options.items[i];
        strlist_addf(a, &names, "--%s", spec->name);
        if (spec->type != OPTION_FLAG)
            strbuf_addf(a, text, "        '--%s '*%s) %s ;;\n", spec->name,
                        spec->letter ? str_printf(a, " | '-%c '*", spec->letter) : "",
                        bash_statement(a, offer_for(a, spec->value_name)));
    }
    strbuf_addf(a, text, "        *' -'*) _warpwheel_offer '%s' ;;\n",
                strlist_join(a, &names, " "));
    struct offer offer = offer_for(a, command->operands);
    strbuf_addf(a, text, "        %s) %s ;;\n        esac\n        ;;\n",
                offer.kind == OFFER_WORDS ? str_printf(a, "'%s '*", command->name) : "*",
                bash_statement(a, offer));
}

static const char *generate_bash(struct arena *a, struct command_list list) {
    struct strbuf text = {0};
    strbuf_addf(a, &text, "%s    if ((COMP_CWORD == at)); then\n        _warpwheel_offer '",
                bash_head);
    for (size_t i = 0; i < list.count; i++)
        strbuf_addf(a, &text, "%s ", list.items[i]->name);
    strbuf_add(a, &text,
               "--help --version'\n        return\n    fi\n    case ${COMP_WORDS[at]} in\n");
    for (size_t i = 0; i < list.count; i++)
        add_bash_command(a, &text, list.items[i]);
    strbuf_add(a, &text, "    esac\n}\n\ncomplete -F _warpwheel warpwheel\n");
    return text.data;
}

/* zsh. */

/* It works both as a file on `fpath` and when it is sourced. */
static const char zsh_tail[] = "    esac\n}\n\n"
                               "if [[ $funcstack[1] == _warpwheel ]]; then\n"
                               "    _warpwheel \"$@\"\n"
                               "else\n"
                               "    compdef _warpwheel warpwheel\n"
                               "fi\n";

/* For a field of one of `_arguments`' specifications. */
static const char *zsh_field(struct arena *a, const char *text) {
    struct strbuf out = {0};
    for (; *text; text++) {
        if (strchr("\\[]:", *text))
            strbuf_add_char(a, &out, '\\');
        if (*text != '`')
            strbuf_add_char(a, &out, *text);
    }
    return strbuf_text(&out);
}

static const char *value_spec(struct arena *a, const char *synopsis) {
    struct offer offer = offer_for(a, synopsis);
    const char *action = offer.kind == OFFER_WORDS     ? str_printf(a, "(%s)", offer.words)
                         : offer.kind == OFFER_FILES   ? "_files"
                         : offer.kind == OFFER_FOLDERS ? "_files -/"
                                                       : " ";
    return str_printf(a, ":%s:%s", zsh_field(a, synopsis), action);
}

static void add_spec(struct arena *a, struct strbuf *text, const char *spec) {
    strbuf_addf(a, text, " \\\n            %s", shell_quote(a, spec));
}

static void add_option(struct arena *a, struct strbuf *text, const struct option_spec *spec) {
    bool is_flag = spec->type == OPTION_FLAG;
    const char *repeat = spec->type == OPTION_LIST ? "*" : "";
    const char *rest = str_printf(a, "[%s]%s", zsh_field(a, spec->help),
                                  is_flag ? "" : value_spec(a, spec->value_name));
    add_spec(a, text, str_printf(a, "%s--%s%s%s", repeat, spec->name, is_flag ? "" : "=", rest));
    if (spec->letter)
        add_spec(a, text,
                 str_printf(a, "%s-%c%s%s", repeat, spec->letter, is_flag ? "" : "+", rest));
}

static void add_zsh_command(struct arena *a, struct strbuf *text, const struct command *command) {
    struct option_list options = all_options(a, command);
    strbuf_addf(a, text, "    %s)\n        _arguments -s -S :", command->name);
    for (size_t i = 0; i < options.count; i++)
        add_option(a, text, options.items[i]);
    bool is_action = offer_for(a, command->operands).kind == OFFER_WORDS;
    if (command->wraps_command)
        add_spec(a, text, "*::command:_normal");
    else if (command->max_operands)
        add_spec(a, text,
                 str_printf(a, "%s%s", is_action ? "1" : "*", value_spec(a, command->operands)));
    if (is_action && command->max_operands > 1)
        add_spec(a, text, "*:name: ");
    strbuf_add(a, text, "\n        ;;\n");
}

static const char *generate_zsh(struct arena *a, struct command_list list) {
    struct strbuf text = {0};
    strbuf_add(a, &text,
               "#compdef warpwheel\n# Made by `warpwheel generate zsh`.\n_warpwheel() {\n"
               "    while ((CURRENT > 2)) && [[ $words[2] == -* ]]; do\n"
               "        shift words\n        ((CURRENT--))\n    done\n"
               "    if ((CURRENT == 2)); then\n        local -a names=(\n");
    for (size_t i = 0; i < list.count; i++) {
        const char *row = str_printf(a, "%s:%s", list.items[i]->name, list.items[i]->summary);
        strbuf_addf(a, &text, "            %s\n", shell_quote(a, row));
    }
    strbuf_add(a, &text,
               "        )\n        _describe command names\n        return\n    fi\n"
               "    shift words\n    ((CURRENT--))\n    case $words[1] in\n");
    for (size_t i = 0; i < list.count; i++)
        add_zsh_command(a, &text, list.items[i]);
    strbuf_add(a, &text, zsh_tail);
    return text.data;
}

/* fish. */

static const char fish_head[] = "# Made by `warpwheel generate fish`.\n"
                                "function __warpwheel_runs\n"
                                "    set -l words (commandline -opc | string match -v -- '-*')\n"
                                "    test \"$words[2]\" = \"$argv[1]\"\n"
                                "end\n\n"
                                "complete -c warpwheel -f\n";

/* Unlike a POSIX shell, fish has escapes within single quotes. */
static const char *fish_quoted(struct arena *a, const char *text) {
    return str_printf(a, "'%s'", str_replace(a, str_replace(a, text, "\\", "\\\\"), "'", "\\'"));
}

static const char *offer_flags(struct arena *a, struct offer offer) {
    if (offer.kind == OFFER_WORDS)
        return str_printf(a, "-f -a '%s'", offer.words);
    if (offer.kind == OFFER_FOLDERS)
        return "-f -a '(__fish_complete_directories)'";
    return offer.kind == OFFER_FILES ? "-F" : "-f";
}

static void add_fish_command(struct arena *a, struct strbuf *text, const struct command *command) {
    const char *start =
        str_printf(a, "complete -c warpwheel -n '__warpwheel_runs %s'", command->name);
    struct offer offer = offer_for(a, command->operands);
    strbuf_addf(a, text, "\ncomplete -c warpwheel -n '__warpwheel_runs \"\"' -a %s -d %s\n",
                command->name, fish_quoted(a, command->summary));
    strbuf_addf(a, text, "%s %s\n", start, offer_flags(a, offer));
    struct option_list options = all_options(a, command);
    for (size_t i = 0; i < options.count; i++) {
        const struct option_spec *spec = options.items[i];
        strbuf_addf(a, text, "%s -l %s", start, spec->name);
        if (spec->letter)
            strbuf_addf(a, text, " -s %c", spec->letter);
        if (spec->type != OPTION_FLAG)
            strbuf_addf(a, text, " -r %s", offer_flags(a, offer_for(a, spec->value_name)));
        strbuf_addf(a, text, " -d %s\n", fish_quoted(a, spec->help));
    }
}

static const char *generate_fish(struct arena *a, struct command_list list) {
    struct strbuf text = {0};
    strbuf_add(a, &text, fish_head);
    for (size_t i = 0; i < list.count; i++)
        add_fish_command(a, &text, list.items[i]);
    return text.data;
}

/* The manual page. */

static const char man_head[] =
    ".TH WARPWHEEL 1 \"\" \"warpwheel " WARPWHEEL_VERSION "\"\n.nh\n.ad l\n"
    ".SH NAME\nwarpwheel \\- build CUDA, HIP and C++ sources into Python wheels\n"
    ".SH SYNOPSIS\n\\fBwarpwheel\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n"
    ".SH DESCRIPTION\nA project is described by \\fB[tool.warpwheel]\\fR in its "
    "\\fIpyproject.toml\\fR.\nData goes to standard output, and progress to standard error.\n"
    ".SH OPTIONS\nEvery command takes these, before or after its name.\n";
static const char man_tail[] = ".SH EXIT STATUS\n.TP\n0\nDone.\n.TP\n1\nThe job failed, or a check "
                               "found a fault.\n.TP\n2\nWrong usage or configuration.\n";

/* Text that troff prints as it is, with what stands in backticks in bold. */
static const char *man_escaped(struct arena *a, const char *text) {
    struct strbuf out = {0};
    strbuf_add(a, &out, "\\&");
    for (bool is_literal = false; *text; text++) {
        if (*text == '`') {
            is_literal = !is_literal;
            strbuf_add(a, &out, is_literal ? "\\fB" : "\\fR");
        } else if (*text == '\\' || *text == '-' || *text == '\'') {
            strbuf_add(a, &out, *text == '\\' ? "\\e" : *text == '-' ? "\\-" : "\\(aq");
        } else {
            strbuf_add_char(a, &out, *text);
        }
    }
    return out.data;
}

static void add_man_options(struct arena *a, struct strbuf *text, const struct option_spec *spec) {
    for (; spec && spec->name; spec++) {
        strbuf_add(a, text, ".TP\n");
        if (spec->letter)
            strbuf_addf(a, text, "\\fB\\-%c\\fR, ", spec->letter);
        strbuf_addf(a, text, "\\fB\\-\\-%s\\fR", man_escaped(a, spec->name));
        if (spec->value_name)
            strbuf_addf(a, text, " \\fI%s\\fR", man_escaped(a, spec->value_name));
        strbuf_addf(a, text, "\n%s\n", man_escaped(a, spec->help));
    }
}

static const char *generate_man(struct arena *a, struct command_list list) {
    struct strbuf text = {0};
    strbuf_add(a, &text, man_head);
    add_man_options(a, &text, common_option_specs);
    strbuf_add(a, &text, ".SH COMMANDS\n");
    for (size_t i = 0; i < list.count; i++) {
        const struct command *command = list.items[i];
        strbuf_addf(a, &text, ".SS warpwheel %s %s\n%s\n", command->name,
                    man_escaped(a, command->operands ? command->operands : ""),
                    man_escaped(a, command->summary));
        add_man_options(a, &text, command->options);
        if (command->notes)
            strbuf_addf(a, &text, ".PP\n%s\n", man_escaped(a, command->notes));
    }
    strbuf_add(a, &text, ".SH ENVIRONMENT\n");
    for (const struct variable *row = variable_table; row->names; row++)
        if (row->meaning)
            strbuf_addf(a, &text, ".TP\n\\fB%s\\fR\n%s\n", str_replace(a, row->names, " ", ", "),
                        man_escaped(a, row->meaning));
    strbuf_add(a, &text, man_tail);
    return text.data;
}

/* docs/commands.md. */

extern const struct command command_build;

static const char markdown_head[] =
    "# Commands and variables\n\n<!-- `make format` writes this page. -->\n\n"
    "Data goes to standard output, and progress to standard error. The exit status is 0 on "
    "success, 1 when\nthe job failed or a check found a fault, and 2 for wrong usage or "
    "configuration. Every command takes these,\nbefore or after its name:\n\n";

static void add_markdown_option(struct arena *a, struct strbuf *text,
                                const struct option_spec *spec) {
    const char *letter = spec->letter ? str_printf(a, "`-%c`, ", spec->letter) : "";
    const char *value = spec->value_name ? str_printf(a, " %s", spec->value_name) : "";
    strbuf_addf(a, text, "- %s`--%s%s`: %s\n", letter, spec->name, value, spec->help);
}

static bool has_same_option(const struct command *command, const struct option_spec *spec) {
    for (const struct option_spec *own = command->options; own && own->name; own++)
        if (str_eq(own->name, spec->name) && str_eq(own->help, spec->help))
            return true;
    return false;
}

/* Those that a command shares with `build` are described there, and only named here. */
static void add_markdown_options(struct arena *a, struct strbuf *text,
                                 const struct command *command) {
    struct strlist shared = {0};
    struct strbuf own = {0};
    for (const struct option_spec *spec = command->options; spec && spec->name; spec++) {
        if (command != &command_build && !str_eq(spec->name, "json") &&
            has_same_option(&command_build, spec))
            strlist_addf(a, &shared, "`--%s`", spec->name);
        else
            add_markdown_option(a, &own, spec);
    }
    if (shared.count)
        strbuf_addf(a, &own, "- As for [`build`](#build): %s\n", strlist_join(a, &shared, ", "));
    if (own.data)
        strbuf_addf(a, text, "\n%s", own.data);
}

static void add_markdown_variables(struct arena *a, struct strbuf *text) {
    strbuf_add(a, text, "\n## Variables\n\nAn empty variable counts as unset.\n\n");
    for (const struct variable *row = variable_table; row->names; row++)
        if (row->meaning)
            strbuf_addf(a, text, "- `%s`: %s\n", str_replace(a, row->names, " ", "`, `"),
                        row->meaning);
}

static const char *generate_markdown(struct arena *a, struct command_list list) {
    struct strbuf text = {0};
    strbuf_add(a, &text, markdown_head);
    for (const struct option_spec *spec = common_option_specs; spec->name; spec++)
        add_markdown_option(a, &text, spec);
    for (size_t i = 0; i < list.count; i++) {
        const struct command *command = list.items[i], *before = i ? list.items[i - 1] : NULL;
        const char *usage =
            str_printf(a, "%s %s", command->name, command->operands ? command->operands : "");
        strbuf_addf(a, &text, "\n## %s\n\n%s: `warpwheel %s`\n", command->name, command->summary,
                    str_trim(a, usage));
        if (before && command->options && command->options == before->options)
            strbuf_addf(a, &text, "\nIt takes the options of `%s`.\n", before->name);
        else
            add_markdown_options(a, &text, command);
        if (command->notes)
            strbuf_addf(a, &text, "\n%s\n", command->notes);
    }
    add_markdown_variables(a, &text);
    return text.data;
}

/* The command. */

static const struct {
    const char *name;
    const char *(*write)(struct arena *a, struct command_list list);
} texts[] = {
    {"bash", generate_bash}, {"zsh", generate_zsh},           {"fish", generate_fish},
    {"man", generate_man},   {"markdown", generate_markdown},
};

static struct error *run(struct arena *a, struct invocation *call) {
    const char *name = call->operands.items[0];
    if (str_eq(name, "schema")) {
        output_json(settings_schema(a));
        return NULL;
    }
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        if (str_eq(name, texts[i].name)) {
            fputs(texts[i].write(a, visible_commands(a, call->commands)), stdout);
            return NULL;
        }
    }
    return error_hint(a, error_usage(a, "cannot generate `%s`", name),
                      "choose from `bash`, `zsh`, `fish`, `man`, `markdown` and `schema`");
}

const struct command command_generate = {
    .name = "generate",
    .operands = "bash|zsh|fish|man|markdown|schema",
    .summary = "Print shell completions, the manual page, or a JSON Schema of the settings",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
