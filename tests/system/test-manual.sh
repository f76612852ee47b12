#!/bin/bash
# The help, the man page and both completions know the same commands, each with the same options. The manual explains
# every state and rule, and the guest follows each of its recipes.
# shellcheck source=tests/system/lib.sh
. "${top_srcdir:?}/tests/system/lib.sh"

PATH=$top_builddir:$PATH
unset COLUMNS
man_page=$top_srcdir/docs/huddlectl.1.scd
zsh_file=$top_srcdir/completion/zsh/_huddlectl
# shellcheck source=completion/bash/huddlectl
. "$top_srcdir/completion/bash/huddlectl"

words() { sort -u | xargs; }
flags() { grep -o -e '--[a-z][a-z-]*' | words; }

same() { [[ $2 == "$3" ]] || fail "$1 has '$2', not '$3'"; }

# offered WORD...: what bash offers for the last word.
offered() {
    COMP_WORDS=(huddlectl "$@") COMP_CWORD=$#
    _huddlectl
    printf '%s\n' "${COMPREPLY[@]}"
}

man_section() { sed -n "/^# $1\$/,/^# /p" "$man_page"; }

man_options() {
    man_section COMMANDS | grep "^\*$1\*"
    man_section OPTIONS | grep '^\*-'
}

zsh_options() {
    awk -v verb="$1)" '/^local -a common=/ || $1 == verb { on = 1 } on; /^\)|;;$/ { on = 0 }' "$zsh_file"
}

verbs=$(huddlectl --help | sed -n '/^Commands for/,/^$/ s/^  \([a-z]\+\).*/\1/p' | words)
[[ $verbs == *status* ]] || fail "the help lists no commands"
same "the man page" "$(man_section COMMANDS | sed -n 's/^\*\([a-z]\+\)\*.*/\1/p' | words)" "$verbs"
same "bash's completion" "$(offered '' | words)" "$verbs"
same "zsh's completion" "$(sed -n "s/^ *'\([a-z]\+\):[A-Z].*/\1/p" "$zsh_file" | words)" "$verbs"

for verb in $verbs; do
    declared=$(huddlectl "$verb" --help | sed -n '/^Options:/,/^$/ s/^  \(-h, \)\?\(--[a-z-]*\).*/\2/p' | flags)
    same "$verb in the man page" "$(man_options "$verb" | flags)" "$declared"
    same "$verb in bash's completion" "$(offered "$verb" -- | flags)" "$declared"
    same "$verb in zsh's completion" "$(zsh_options "$verb" | flags)" "$declared"

    # An option's value must not be taken for the command.
    for option in $(huddlectl "$verb" --help | sed -n 's/^  \(--[a-z-]*\) [A-Z].*/\1/p'); do
        same "bash's completion after $option" "$(offered "$option" x stat)" status
        same "bash's completion after $option=" "$(offered "$option" = x stat)" status
    done
done

huddlectl() { printf '%s\n' '      "name": "a\\x2db.scope",' '          "name": "member",' '      "name": "db",'; }
same "bash's completion of groups" "$(offered release '')" 'a\\x2db.scope'$'\n'db
same "bash's completion of a group" "$(offered --json resume 'a\\x')" 'a\\x2db.scope'

# An operator looks up whatever `huddlectl explain` names, so each state and rule needs a row.
rows=$(sed -n '/^## States and rules$/,/^## /p' "$top_srcdir/docs/troubleshooting.md" | grep '^|.*`')
documented() { cut -d '|' -f "$1" <<<"$rows" | grep -o '[a-z][a-z-]*' | words; }
defined() { grep -o "\[$1_[A-Z_]*\] = \"[a-z-]*" "$top_srcdir/policies/decision.c" | cut -d '"' -f 2 | words; }
[[ $(defined STATE) == *placed* && $(defined RULE) == *no-room* ]] || fail "policies/decision.c names no states or rules"
same "the manual's list of states" "$(documented 2)" "$(defined STATE)"
same "the manual's list of rules" "$(documented 3)" "$(defined RULE)"

same "the guest's list of recipes" \
    "$(sed -n "s/^ *follow_recipe '\(.*\)'$/\1/p" "$top_srcdir/tests/guest/scenarios/recipes.sh" | sort -u)" \
    "$(sed -n 's/^## //p' "$top_srcdir/docs/recipes.md" | sort)"
