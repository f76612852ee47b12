# Prints one scalar field ($key) of one group ($name) from the JSON of huddlectl status, with strings unquoted.
{
    while (match($0, /"([^"\\]|\\.)*"|[][{}:]|[^][{}:," \t]+/)) {
        token = substr($0, RSTART, RLENGTH)
        $0 = substr($0, RSTART + RLENGTH)
        if (token ~ /^"/)
            text = substr(token, 2, length(token) - 2)
        else
            text = token

        if (token == "{" || token == "[") {
            path[++depth] = key
        } else if (token == "}" || token == "]") {
            if (depth-- == 3) {
                if (path[2] == "groups" && (field["name"] == ENVIRON["name"] || field["cgroup"] == ENVIRON["name"]))
                    print field[ENVIRON["key"]]
                split("", field)
            }
        } else if (token == ":") {
            key = last
        } else if (last == ":" && depth == 3) {
            field[key] = text
        }
        last = text
    }
}
