package journal

// Len counts the records as they are now. No transaction can expect it.
func (t Table[K, V]) Len(j *Journal) int {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return len(j.state.records[t.kind])
}
