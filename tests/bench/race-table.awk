# Prints the race as a Markdown table. Needs race-scores.awk before it.

# The standard deviation between a contender's runs, relative to their mean and pooled over all contenders.
function noise(workload,    c, n, m, variance, freedom) {
    for (c = 1; c <= n_contenders; c++) {
        n = runs[workload, contenders[c]]
        if (n > 1) {
            m = mean(workload, contenders[c])
            variance += squares[workload, contenders[c]] / (m * m) - n
            freedom += n - 1
        }
    }
    return freedom ? sprintf("%.0f%%", 100 * sqrt(variance > 0 ? variance / freedom : 0)) : ""
}

END {
    printf "| Workload |"
    for (c = 1; c <= n_contenders; c++) {
        printf " %s |", contenders[c]
        rule = rule "---|"
    }
    print " Huddle of the best rival | Noise |\n|---|---|---|" rule

    for (w = 1; w <= n_workloads; w++) {
        best = 0
        printf "| %s |", workloads[w]
        for (c = 1; c <= n_contenders; c++) {
            printf " %.2f |", score[workloads[w], contenders[c]]
            if (contenders[c] !~ /^huddle/ && score[workloads[w], contenders[c]] > best)
                best = score[workloads[w], contenders[c]]
        }
        share = 100 * score[workloads[w], "huddle"] / best
        missed = share < (workloads[w] == overall ? 100 : 95)
        printf " %.1f%%%s | %s |\n", share, missed ? ": **missed**" : "", noise(workloads[w])
    }
    print ""
    for (r = 1; r <= n_remarks; r++)
        print "- " remarks[r]
}
