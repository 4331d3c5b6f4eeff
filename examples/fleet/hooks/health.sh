echo "Slots = 4"
if [ -e "$FLAGS/maintenance" ]; then
	echo "Drain = true"
	echo "DrainReason = $(cat "$FLAGS/maintenance")"
else
	echo "Drain = false"
fi
