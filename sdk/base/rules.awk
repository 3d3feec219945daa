# Collects the rules from the comments of the C headers, where each is stated
# once, as lines of MORTISE_RULE(Name, "id", "header:line", "text").
# A rule starts with "// [id] " and ends with its paragraph.

function finish() {
  if (id != "") {
    gsub(/["\\]/, "\\\\&", text)
    printf "MORTISE_RULE(%s, \"%s\", \"%s\", \"%s\")\n", name, id, where, text > out
  }
  id = ""
}

/^ *\/\/ \[[a-z-]+\] / {
  finish()
  id = substr($2, 2, length($2) - 2)
  name = "k"
  count = split(id, words, "-")
  for (i = 1; i <= count; i++) {
    name = name toupper(substr(words[i], 1, 1)) substr(words[i], 2)
  }
  where = FILENAME ":" FNR
  sub(/.*\//, "mortise/", where)
  text = $0
  sub(/^[^]]*\] /, "", text)
  next
}

id != "" && /^ *\/\/ ./ {
  sub(/^ *\/\/ +/, "")
  text = text " " $0
  next
}

{ finish() }
