# Reads what tests/bench/race printed. For race-table.awk and race-chart.awk, leaves in score[WORKLOAD, CONTENDER] the
# work per second as a multiple of the default scheduler's. The last workload is the geometric mean of the others.
BEGIN { FS = "\t" }

/^# / {
    if (!($0 in remarked))
        remarks[++n_remarks] = substr($0, 3)
    remarked[$0]
}

$1 == "contenders" { n_contenders = split($2, contenders, " ") }

NF == 3 {
    if (!($1 in is_workload))
        workloads[++n_workloads] = $1
    is_workload[$1]
    logs[$1, $2, ++runs[$1, $2]] = log($3)
}

# The 97.5th percentile of Student's t distribution.
function student(freedom,    table) {
    split("12.71 4.30 3.18 2.78 2.57 2.45 2.36 2.31 2.26", table, " ")
    return freedom in table ? table[freedom] : 1.96 + 2.7 / freedom
}

# The variance of one run: what is left after the effects of its round and its contender, in a two-way analysis of
# variance. So slow drift cancels, and all contenders' runs serve the estimate.
function residual_variance(workload, n,    c, r, x, of_round, of_contender, mean, squares) {
    for (c = 1; c <= n_contenders; c++)
        for (r = 1; r <= n; r++) {
            x = logs[workload, contenders[c], r]
            of_round[r] += x / n_contenders
            of_contender[c] += x / n
            mean += x / (n * n_contenders)
        }
    for (c = 1; c <= n_contenders; c++)
        for (r = 1; r <= n; r++)
            squares += (logs[workload, contenders[c], r] - of_round[r] - of_contender[c] + mean) ^ 2
    return squares / ((n - 1) * (n_contenders - 1))
}

# Returns how many times as fast `a` is as `b`. Sets `margin` to the factor that spans its 95% interval, or to 0 if
# there is none.
function ratio(workload, a, b,    n, r, sum) {
    n = rounds[workload]
    for (r = 1; r <= n; r++)
        sum += logs[workload, a, r] - logs[workload, b, r]
    margin = 0
    if (n > 1 && a != b)
        margin = exp(student((n - 1) * (n_contenders - 1)) * sqrt(2 * residual_variance(workload, n) / n))
    return exp(sum / n)
}

# A race that was cut short counts with its complete rounds.
function complete_rounds(workload,    c, n) {
    n = runs[workload, "default"] + 0
    for (c = 1; c <= n_contenders; c++)
        if (runs[workload, contenders[c]] < n)
            n = runs[workload, contenders[c]] + 0
    return n
}

END {
    if (n_workloads > 0 && complete_rounds(workloads[n_workloads]) == 0)
        n_workloads--
    if (n_workloads == 0) {
        print "The race has no complete round." >"/dev/stderr"
        exit 1
    }

    overall = "geometric mean"
    for (w = 1; w <= n_workloads; w++) {
        rounds[workloads[w]] = complete_rounds(workloads[w])
        if (w == 1 || rounds[workloads[w]] < rounds[overall])
            rounds[overall] = rounds[workloads[w]]
    }
    for (w = 1; w <= n_workloads; w++)
        for (c = 1; c <= n_contenders; c++)
            for (r = 1; r <= rounds[overall]; r++)
                logs[overall, contenders[c], r] += logs[workloads[w], contenders[c], r] / n_workloads
    if (n_workloads > 1)
        workloads[++n_workloads] = overall

    for (w = 1; w <= n_workloads; w++)
        for (c = 1; c <= n_contenders; c++)
            score[workloads[w], contenders[c]] = ratio(workloads[w], contenders[c], "default")
}
