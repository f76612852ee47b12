# Draws the race as an SVG bar chart. Needs race-scores.awk before it.

function text(x, y, anchor, words) { printf "<text x='%d' y='%d' text-anchor='%s'>%s</text>\n", x, y, anchor, words }

function box(x, y, w, h, fill) { printf "<rect x='%.1f' y='%.1f' width='%.1f' height='%.1f' fill='%s'/>\n", x, y, w, h, fill }

END {
    split("default #999 no-balancing #ccc cache-aware #e69f00 numad #cc79a7 scx_lavd #d55e00 numactl #009e73 " \
          "huddle #0050a0 huddle+cache-aware #56b4e9", pairs, " ")
    for (i = 1; i in pairs; i += 2)
        colour[pairs[i]] = pairs[i + 1]
    for (key in score)
        if (score[key] > highest)
            highest = score[key]
    width = 960; left = 45; floor = 320
    unit = 250 / highest
    pitch = (width - left - 10) / n_workloads
    bar = pitch / (n_contenders + 2)

    printf "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d 350' font-family='sans-serif' font-size='13'>\n", width
    box(0, 0, width, 350, "white")
    text(left, 20, "start", "Work per second, as a multiple of the default scheduler's (" \
         substr(remarks[1], 1, index(remarks[1], ":") - 1) ")")
    x = left
    for (c = 1; c <= n_contenders; c++) {
        box(x, 34, 12, 12, colour[contenders[c]])
        text(x + 16, 45, "start", contenders[c])
        x += 36 + 7 * length(contenders[c])
    }
    for (level = 0; level <= highest; level += 0.5) {
        box(left, floor - level * unit, width - left - 10, 1, level == 1 ? "#555" : "#ddd")
        text(left - 6, floor - level * unit + 4, "end", sprintf("%.1f", level))
    }
    for (w = 1; w <= n_workloads; w++) {
        for (c = 1; c <= n_contenders; c++) {
            height = score[workloads[w], contenders[c]] * unit
            box(left + (w - 1) * pitch + c * bar, floor - height, bar - 1, height, colour[contenders[c]])
        }
        text(left + (w - 0.5) * pitch, floor + 18, "middle", workloads[w])
    }
    print "</svg>"
}
