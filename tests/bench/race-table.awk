# Prints the race as a Markdown table, with 95% intervals. Needs race-scores.awk before it.

function with_interval(value, format) {
    return sprintf(format, value) (margin > 1 ? sprintf(" (" format " to " format ")", value / margin, value * margin) : "")
}

# Call this right after ratio(). A difference that the interval does not bear out is marked as such.
function judge(value, goal) {
    if (value >= goal)
        return margin && value / margin >= goal ? "met" : "met, within noise"
    return margin && value * margin < goal ? "**missed**" : "**missed**, within noise"
}

function print_goals(workload,    c, best, share) {
    best = "default"
    for (c = 1; c <= n_contenders; c++)
        if (contenders[c] !~ /^huddle/ && score[workload, contenders[c]] > score[workload, best])
            best = contenders[c]
    share = ratio(workload, "huddle", best)
    printf " %s of %s: %s |", with_interval(100 * share, "%.0f%%"), best, judge(share, workload == overall ? 1 : 0.97)
    printf " %s |", judge(ratio(workload, "huddle", "default"), 1)
}

END {
    has_huddle = (workloads[1], "huddle") in score
    printf "| Workload |"
    for (c = 1; c <= n_contenders; c++) {
        printf " %s |", contenders[c]
        rule = rule "---|"
    }
    print (has_huddle ? " Huddle of the best rival | Not below the default |\n|---|---|---|" : "\n|---|") rule

    for (w = 1; w <= n_workloads; w++) {
        printf "| %s |", workloads[w]
        for (c = 1; c <= n_contenders; c++)
            printf " %s |", with_interval(ratio(workloads[w], contenders[c], "default"), "%.2f")
        if (has_huddle)
            print_goals(workloads[w])
        print ""
    }
    print ""
    for (r = 1; r <= n_remarks; r++)
        print "- " remarks[r]
}
