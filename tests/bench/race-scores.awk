# Reads what tests/bench/race printed. For race-table.awk and race-chart.awk, leaves in score[WORKLOAD, CONTENDER] the
# mean work per second as a multiple of the default scheduler's. The last workload is the geometric mean of the others.
BEGIN { FS = "\t" }

/^# / {
    if (!($0 in remarked))
        remarks[++n_remarks] = substr($0, 3)
    remarked[$0]
}

NF == 3 {
    if (!($1 in is_workload))
        workloads[++n_workloads] = $1
    if (!($2 in is_contender))
        contenders[++n_contenders] = $2
    is_workload[$1]
    is_contender[$2]
    runs[$1, $2]++
    sum[$1, $2] += $3
    squares[$1, $2] += $3 * $3
}

function mean(workload, contender) { return sum[workload, contender] / runs[workload, contender] }

END {
    overall = "geometric mean"
    for (c = 1; c <= n_contenders; c++) {
        logs = 0
        for (w = 1; w <= n_workloads; w++) {
            score[workloads[w], contenders[c]] = mean(workloads[w], contenders[c]) / mean(workloads[w], "default")
            logs += log(score[workloads[w], contenders[c]])
        }
        score[overall, contenders[c]] = exp(logs / n_workloads)
    }
    workloads[++n_workloads] = overall
}
