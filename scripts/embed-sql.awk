# Turns SQL files into C constants. A line "-- name: x" starts the statement sql_x; comment lines
# and the closing semicolon are left out. `output` is ".h" for declarations, ".c" for definitions.
function finish() {
    if (name == "")
        return
    sub(/;\\n"$/, "\"", text)
    if (output == ".h")
        print "extern const char sql_" name "[];"
    else
        print "const char sql_" name "[] =" text ";"
}
/^-- name: / { finish(); name = $3; text = ""; next }
/^ *(--|$)/ { next }
{
    gsub(/[\\"?]/, "\\\\&")
    text = text "\n    \"" $0 "\\n\""
}
END { finish() }
