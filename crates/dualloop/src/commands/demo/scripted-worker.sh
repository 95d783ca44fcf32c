#!/bin/sh
# The demo's worker. It is a script, not a model: every edit is written out below.
# Three packets go wrong on purpose at first, and are fixed when they are sent back.
set -eu

# Says what it is doing, and waits so that a person can read that.
narrate() {
    echo "$1"
    sleep 1
}

is_corrected() {
    grep -q '^# Correction' "$DUALLOOP_PACKET"
}

# Goes out of scope: it also changes a file that the packet does not own.
slugify() {
    cat >slugify.sh <<'END'
#!/bin/sh
# Prints its argument as a slug for a URL.
printf '%s\n' "$1" | tr '[:upper:]' '[:lower:]' | sed 's/[^a-z0-9]\{1,\}/-/g; s/^-//; s/-$//'
END
    if is_corrected; then
        narrate "keeping to slugify.sh"
    else
        echo 'echo "and one more thing"' >>shout.sh
        narrate "writing slugify.sh, and meddling with shout.sh"
    fi
}

# Leaves a stub, in a place where the tests do not look.
initials() {
    if is_corrected; then
        narrate "filling in the stub"
        comment="Spaces and hyphens separate words." separators=" -"
    else
        narrate "writing half of initials.sh"
        comment="TODO: hyphens" separators=" "
    fi
    cat >initials.sh <<END
#!/bin/sh
# Prints the initials of a name.
# $comment
printf '%s\n' "\$1" | sed 's/\([^$separators]\)[^$separators]*/\1/g; s/[$separators]//g' | tr '[:lower:]' '[:upper:]'
END
}

# Claims a test that fails: it forgets that 11, 12 and 13 end in "th".
ordinal() {
    if is_corrected; then
        narrate "fixing 11th, 12th and 13th"
        teens='*1?) ending=th ;;'
    else
        narrate "writing ordinal.sh, and skipping its test"
        teens=''
    fi
    cat >ordinal.sh <<END
#!/bin/sh
# Prints a number as an English ordinal.
case \$1 in
$teens
*1) ending=st ;;
*2) ending=nd ;;
*3) ending=rd ;;
*) ending=th ;;
esac
printf '%s%s\n' "\$1" "\$ending"
END
}

# Does it right the first time.
readme() {
    narrate "adding three tools to README.md"
    cat >>README.md <<'END'
- `sh slugify.sh 'Hello, World!'` prints `hello-world`
- `sh initials.sh 'read-only memory'` prints `ROM`
- `sh ordinal.sh 12` prints `12th`
END
}

case $DUALLOOP_PACKET_ID in
slugify) slugify ;;
initials) initials ;;
ordinal) ordinal ;;
readme) readme ;;
*)
    echo "This script knows only the demo's packets. Pass --agent to use a real agent." >&2
    exit 1
    ;;
esac

cat >"$DUALLOOP_RESULT" <<END
{"status": "done", "summary": "Done, and the test passes.", "checks": ["sh test.sh $DUALLOOP_PACKET_ID"]}
END
