# Turns a page of docs/ into a man page, so that the text is written once.
#
#   awk -v page=NAME.SECTION -v summary=TEXT -v version=VERSION -f man_page.awk PAGE.md
#
# It knows headings, paragraphs, lists, indented examples and tables. A table's rows become tagged
# paragraphs, with the middle columns named after their headings.

function replaced(text, old, new,    at, done) {
    done = ""
    while ((at = index(text, old)) > 0) {
        done = done substr(text, 1, at - 1) new
        text = substr(text, at + length(old))
    }
    return done text
}

function literal(text) {
    text = replaced(replaced(text, "\\", "\\e"), "-", "\\-")
    return "\\&" replaced(text, "'", "\\(aq")
}

function inline(text,    parts, count, i, done) {
    gsub(/\]\([^)]*\)/, "]LINK", text)
    while (match(text, /\[[^[]*\]LINK/))
        text = substr(text, 1, RSTART - 1) substr(text, RSTART + 1, RLENGTH - 6) substr(text, RSTART + RLENGTH)
    count = split(literal(text), parts, "`")
    done = ""
    for (i = 1; i <= count; i++)
        done = done (i % 2 ? parts[i] : "\\fB" parts[i] "\\fR")
    return done
}

function enter(kind) {
    if (block == "example" && kind != block)
        print ".fi\n.RE"
    if (block != kind && (kind == "text" || kind == "example") && has_text)
        print ".PP"
    if (block != kind && kind == "example")
        print ".RS 4\n.nf"
    has_text = kind != "heading" && (has_text || kind != "")
    block = kind
}

function row(line,    cells, count, i) {
    count = split(substr(line, 3, length(line) - 4), cells, / [|] /)
    if (block != "table") {
        for (i = 1; i <= count; i++)
            headings[i] = cells[i]
    } else if (line !~ /^[|]-/) {
        print ".TP\n" inline(cells[1])
        for (i = 2; i < count; i++)
            print inline(headings[i] ": " cells[i]) "\n.br"
        print inline(cells[count])
    }
    enter("table")
}

BEGIN {
    split(page, name, ".")
    print ".TH " toupper(name[1]) " " name[2] " 2026-12-25 \"gpuguard " version "\""
    print ".SH NAME\n" name[1] " \\- " summary "\n.SH DESCRIPTION"
    block = ""
    has_text = 0
}
/^# / || /^<!--/ { next }
/^$/ { enter(""); next }
/^## / { enter("heading"); print ".SH " literal(toupper(substr($0, 4))); next }
/^### / { enter("heading"); print ".SS " inline(substr($0, 5)); next }
/^    / { enter("example"); print literal(substr($0, 5)); next }
/^[|]/ { row($0); next }
/^- / { enter("list"); print ".IP \\(bu 2\n" inline(substr($0, 3)); next }
/^  / { print inline(substr($0, 3)); next }
{ enter("text"); print inline($0) }
END {
    enter("")
    print ".SH SEE ALSO\n\\fBgpuguard\\fR(1), \\fBgpuguard\\-findings\\fR(7), \\fBgpuguard\\-plugin\\fR(8)"
}
