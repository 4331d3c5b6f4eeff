#!/bin/sh
# The program of every job. It prints numbered lines, and records what it did in a file that Outlast
# knows nothing about.
step=$1 lines=$2 pause=$3 bulk=$4 code=$5 child=$6 fails=$7 artifact=$8
# The shell would report a child that was ended by a signal.
exec 2>/dev/null

vars=
while read -r line || [ -n "$line" ]; do vars=$vars$line; done <"$OUTLAST_VARS_FILE"
request=${vars#*request-}
request=request-${request%%\"*}

mark() { echo "$1 $2 $$ $OUTLAST_JOB_ID $request $step $CHAOS_NODE" >>"$CHAOS_MARKS"; }

try=1
if [ "$fails" != 0 ]; then
	tries=$CHAOS_MARKS.tries/$request.$step
	echo >>"$tries"
	try=$(wc -l <"$tries") || exit 143
	[ "$try" -gt "$fails" ] || code=$((10 + try))
fi

printed=0
mark start "$try"
trap 'mark stop $printed; exit 143' TERM

if [ -e version ]; then
	read -r version <version
	mark version "$version"
fi
[ -z "$CHAOS_LISTED_BY" ] || mark listed-by "$CHAOS_LISTED_BY"
case $vars in *made-by-*)
	maker=${vars#*made-by-}
	mark inherited "${maker%%\"*}"
	;;
esac
[ "$artifact" = false ] || echo "{\"$step\": true, \"last\": \"made-by-$OUTLAST_JOB_ID\"}" >"$OUTLAST_ARTIFACTS_FILE"
case $child in
detached) setsid sleep 3600 & mark child $! ;;
stubborn) (trap '' TERM; exec setsid sleep 3600) & mark child $! ;;
esac

[ "$bulk" = 0 ] || seq "$bulk" || exit 143
while [ $printed -lt "$lines" ]; do
	# An endless job must not outlive a run that was interrupted.
	kill -0 "$CHAOS_TEST" || exit 1
	echo "job $OUTLAST_JOB_ID try $try line $((printed + 1))"
	printed=$((printed + 1))
	[ "$step" != ticker ] || echo >>"$CHAOS_MARKS.ticks"
	[ "$pause" = 0 ] || sleep "$pause"
done
mark end "$code"
exit "$code"
