# Takes the lines of bench/turns, slurped. Gives the number of memory peaks, the rewrite's rate in
# its best one, and the share of their time for which the command ran.
def mean(f): map(f) | add / length;

reduce .[] as $period ([[]]; if $period.peak then .[-1] += [$period] else . + [[]] end)
| map(select(length > 0))
| if length == 0 then error("the progress line named no memory peak") else . end
| {peaks: length,
   best: (map(mean(.rate)) | max),
   share: (add | mean(.stopped - .began) / mean(.ended - .began))}
