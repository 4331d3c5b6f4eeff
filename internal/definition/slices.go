package definition

// Slices is how many jobs a launch with that job_slice_count makes besides its own. A count of 1 makes none.
func Slices(count int32) int32 {
	if count > 1 {
		return count
	}
	return 0
}
