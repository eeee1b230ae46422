# One round of one row: Flit's figure, and that of each other contender with Flit's ratio to it.
# Each peer is a named argument, with a report for each way of tuning it. The best counts.
$flit[0] as $ours
| {$row, who: "Flit", figure: $ours[$key]},
  (("floor", "unbatched") | select($ours[.])
   | {$row, who: ., figure: $ours[.][$key], ratio: $ours["ratio_to_" + .]}),
  ($ARGS.named | del(.row, .key, .flit) | to_entries[] | select(.value != [])
   | (.value | map(.[$key] // error("a peer reported no " + $key))
      | if $key == "p50_us" then min else max end) as $best
   | {$row, who: .key, figure: $best, ratio: ($ours[$key] / $best)})
