# Turns tab-separated samples (figure, kind, unit, goal, value, reference, note) into a table with
# one line for each figure. The ratio of value to reference must reach the goal in a `ratio`, stay
# at or under it in a `ceiling`, and lie within it of 1 in a `near`. A `limit` must stay under the
# goal, and a `count` (out of the reference) must reach it. A `note` has no figure. A goal of 0 is
# none.
def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
def digits: (if . >= 100 then 1 elif . >= 10 then 10 else 100 end) as $by | (. * $by | round) / $by;
def percent: "\(. * 100 | floor)%";
def mebibytes: "\((. / 1048576 * 10 | round) / 10 + 0) MiB";
def rate($unit):
  if $unit == "s" then "\(digits) "
  elif . >= 1e9 then "\(. / 1e9 | digits) G"
  elif . >= 1e6 then "\(. / 1e6 | digits) M"
  elif . >= 1e3 then "\(. / 1e3 | digits) k"
  else "\(digits) " end + $unit;
def judge($goal; words; holds):
  if $goal == 0 then ["", ""] else [($goal | words), if holds then "met" else "MISSED" end] end;

def judge_ratio($kind; $goal):
  if $kind == "ceiling" then judge($goal; "<= \(percent)"; . <= $goal)
  elif $kind == "near" then judge($goal; "100% +- \(percent)"; . >= 1 - $goal and . <= 1 + $goal)
  else judge($goal; ">= \(percent)"; . >= $goal) end;

def cells:
  .[0] as {$figure, $kind, $unit, $goal, $reference, $note}
  | (map(.value) | median) as $value
  | [$figure]
    + if $kind == "note" then ["-", "", "", "", "", ""]
      elif $kind == "limit" then
        [($value | mebibytes), "", "", ""] + judge($goal; "< \(mebibytes)"; $value < $goal)
      elif $kind == "count" then
        ["\($value) of \($reference)", "", "", ""] + judge($goal; ">= \(.)"; $value >= $goal)
      else
        map(.value / (.reference | tonumber)) as $ratios
        | [($value | rate($unit)), (map(.reference | tonumber) | median | rate($unit)),
           "\(($ratios | median * 1000 | floor) / 10)%",
           "\($ratios | min | percent)-\($ratios | max | percent) of \(length)"]
          + ($ratios | median | judge_ratio($kind; $goal))
      end
    + [$note];

def align:
  (transpose | map(map(length) | max)) as $widths
  | .[0], ($widths | map("-" * .)), .[1:][]
  | [to_entries[] | "| " + .value + " " * ($widths[.key] - (.value | length) + 1)]
  | add + "|";

[inputs | split("\t")
 | {figure: .[0], kind: .[1], unit: .[2], goal: (.[3] | tonumber), value: (.[4] | tonumber),
    reference: .[5], note: .[6], line: input_line_number}]
| [["figure", "value", "against", "ratio", "range", "goal", "result", "note"]]
  + (group_by([.figure, .kind]) | sort_by(.[0].line) | map(cells))
| align
