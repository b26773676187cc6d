# From a report, counts the $flips for which the worker that was hit has a finding at that address.
def bare: sub("^0x0*"; "");

.workers as $workers
| [.findings[] | select(.kind == "corruption" and .address)
   | [$workers[.rank].pid, (.address | bare)]] as $found
| [$flips[] | [.pid, (.address | bare)] | select(IN($found[]))]
| length
