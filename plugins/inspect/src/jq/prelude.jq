# The functions of jq that are defined in its own language. Each may use those before it.

def not: if . then false else true end;
def error(message): message | error;
def select(wanted): if wanted then . else empty end;
def map(f): [.[] | f];
def map_values(f): .[] |= f;
def have_decnum: true;
def have_literal_numbers: true;

# These would also write to standard error, which nobody sees.
def debug: .;
def stderr: .;
def debug(messages): (messages | empty), .;

def input: _next_document | if length == 1 then .[0] else error("No more inputs") end;
def inputs: _next_document[] | ., inputs;

# Types

def nulls: select(type == "null");
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def values: select(type != "null");
def iterables: arrays, objects;
def scalars: select(. < []);
def isfinite: if isinfinite then false else type == "number" end;
def finites: select(isfinite);
def normals: select(isnormal);

# Streams of values

def range($from; $to; $by): [$from, $to, $by] | _count;
def range($from; $to): [$from, $to, 1] | _count;
def range($to): [0, $to, 1] | _count;
def repeat(f): f, repeat(f);
def while(holds; f): select(holds) | ., (f | while(holds; f));
def until(holds; f): if holds then . else f | until(holds; f) end;
def recurse(f): ., (f | recurse(f));
def recurse(f; holds): recurse(f | select(holds));
def recurse: ., (.[]? | recurse);
def first(f): label $found | f | ., break $found;
def last(f): reduce f as $value ([]; [$value]) | .[];
def limit($count; f):
  if $count < 0 then error("limit doesn't support negative count")
  elif $count == 0 then empty
  else label $full | foreach f as $value ($count; . - 1; $value, (select(. <= 0) | break $full)) end;
def skip($count; f):
  if $count < 0 then error("skip doesn't support negative count")
  else foreach f as $value ($count; . - 1; select(. < 0) | $value) end;
def nth($index; f):
  if $index < 0 then error("nth doesn't support negative indices") end | first(skip($index; f));
def isempty(f): [first(f)] == [];
def any(f; holds): [first(f | select(holds))] != [];
def all(f; holds): any(f; holds | not) | not;
def any(holds): any(.[]; holds);
def all(holds): all(.[]; holds);
def any: any(.);
def all: all(.);
def add(f): reduce f as $value (null; . + $value);
def add: add(.[]);

# Paths

def paths(wanted): path(.. | select(wanted)) | select(. != []);
def paths: path(.[]? | ..);
def del(f): delpaths([path(f)]);
def pick(f): . as $whole | reduce path(f) as $path (null; setpath($path; $whole | getpath($path)));
def walk(f): if type == "array" then map(walk(f)) elif type == "object" then .[] |= walk(f) end | f;
def tostream:
  def events($path):
    if . < [] or length == 0 then [$path, .]
    else keys_unsorted as $keys
      | ($keys[] as $key | .[$key] | events($path + [$key])), [$path + $keys[-1:]] end;
  events([]);
def fromstream(events):
  foreach events as $event ([null, false];
    if .[1] then [null, false] end
    | if ($event | length) == 2
      then setpath([0] + $event[0]; $event[1]) | .[1] = ($event[0] == [])
      else .[1] = ($event[0] | length == 1) end;
    select(.[1])[0]);
def truncate_stream(events):
  . as $depth | null | events | select(.[0] | length > $depth) | .[0] |= .[$depth:];

# Arrays and objects

def first: .[0];
def last: .[-1];
def nth($index): .[$index];
def in(container): . as $key | container | has($key);
def inside(whole): . as $part | whole | contains($part);
def reverse: [.[range(length - 1; -1; -1)]];
def sort_by(f): _sort_by(map([f]));
def group_by(f): _group_by(map([f]));
def unique_by(f): [group_by(f)[][0]];
def unique: [_group[][0]];
def min_by(f): _min_by(map([f]));
def max_by(f): _max_by(map([f]));
def flatten($depth):
  def items($left): .[] | if type == "array" and $left != 0 then items($left - 1) end;
  if $depth < 0 then error("flatten depth must not be negative") else [items($depth)] end;
def flatten: flatten(infinite);
def transpose: (map(length) | max // 0) as $width | [range($width) as $column | map(.[$column])];
def combinations: if length > 0 then .[0][] as $first | [$first] + (.[1:] | combinations) else [] end;
def combinations(count): [range(count) as $_ | .] | combinations;
def to_entries: [keys_unsorted[] as $key | {$key, value: .[$key]}];
def from_entries:
  add(.[] | {(.key // .Key // .name // .Name): .[if has("value") then "value" else "Value" end]}) // {};
def with_entries(f): [to_entries[] | f] | from_entries;
def indices($part):
  if type == "string" and ($part | type) == "string" then _occurrences($part)
  elif type == "array" and ($part | type) != "array" then .[[$part]]
  else .[$part] end;
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1:][0];

def IN(candidates): any(candidates == .; .);
def IN(source; candidates): any(source == candidates; .);
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def JOIN($index; rows; key): rows | [., $index[key]];
def JOIN($index; rows; key; f): JOIN($index; rows; key) | f;
def JOIN($index; key): [JOIN($index; .[]; key)];

# Strings

def join($separator):
  def text: if . == null then "" elif . < "" then tojson end;
  reduce (.[] | text) as $text (null; if . == null then "" else . + $separator end | . + $text) // "";
def ltrimstr($start): if startswith($start) then .[$start | length:] end;
def rtrimstr($ending): if endswith($ending) then .[:length - ($ending | length)] end;
def trimstr($both): ltrimstr($both) | rtrimstr($both);

def _with_flags:
  if type == "string" then [.]
  elif type == "array" and length > 0 then .
  else error("\(type) not a string or array") end;
def _named: add(.captures[] | select(.name) | {(.name): .string}) // {};
def test(regex): (regex | _with_flags) as [$regex, $flags] | test($regex; $flags);
def match(regex; flags): _matches(regex; flags)[];
def match(regex): (regex | _with_flags) as [$regex, $flags] | match($regex; $flags);
def capture(regex; flags): match(regex; flags) | _named;
def capture(regex): match(regex) | _named;
def scan($regex; $flags):
  match($regex; "g" + $flags) | if .captures == [] then .string else [.captures[].string] end;
def scan(regex): scan(regex; "");
def split($regex; $flags): _between(_matches($regex; $flags + "g"));
def splits(regex; flags): split(regex; flags)[];
def splits(regex): splits(regex; "");
# The nth result has the nth value of `f` in place of each match.
def sub($regex; f; $flags):
  _matches($regex; $flags) as $matches
  | _between($matches) as $gaps
  | [$matches[] | [_named | f]] as $new
  | (range($new | map(length) | max // 0) as $nth
      | add(range($new | length) | select($new[.] | has($nth)) | $gaps[.] + $new[.][$nth]) + $gaps[-1])
    // .;
def sub(regex; f): sub(regex; f; "");
def gsub(regex; f; flags): sub(regex; f; flags + "g");
def gsub(regex; f): sub(regex; f; "g");

# Numbers and times

def abs: if . < 0 then -. end;
def gamma: lgamma;
def nearbyint: rint;
def logb: fabs | if . == 0 then -infinite elif isinfinite or isnan then . else frexp[1] - 1 end;
def significand: frexp[0] * 2;
def drem(x; y): remainder(x; y);
def nexttoward(x; y): nextafter(x; y);
def scalbln(x; exponent): ldexp(x; exponent);
def scalb(x; exponent): exponent as $it | if $it == ($it | floor) then ldexp(x; $it) else nan end;
def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def fromdateiso8601: strptime("%Y-%m-%dT%H:%M:%SZ") | mktime;
def todate: todateiso8601;
def fromdate: fromdateiso8601;
