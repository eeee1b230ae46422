# The table, from the lines that calls_round.jq printed.
def rounded: if . >= 1000 then round elif . >= 10 then . * 10 | round / 10 else . * 100 | round / 100 end;
def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
def spread: "\(median | rounded) (\(min | rounded) to \(max | rounded))";
def padded($width): . + " " * ([$width - length, 1] | max);
# Unlike group_by, it keeps the order of first appearance.
def groups(f): reduce .[] as $line ({}; .[$line | f] += [$line]) | .[];

groups(.row)
| "", .[0].row,
  (groups(.who)
   | "  " + (.[0].who | padded(11))
     + if .[0].ratio
       then (map(.figure) | spread | padded(34)) + "Flit over it: " + (map(.ratio // empty) | spread)
       else map(.figure) | spread end)
