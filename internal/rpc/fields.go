package rpc

import (
	"cmp"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const maxRemark = 2000

// PageSize reads a request's page_size. It cuts one that is too large down to most, and gives usual for none.
func PageSize(asked int32, usual, most int) (int, error) {
	if asked < 0 {
		return 0, status.Errorf(codes.InvalidArgument, "page_size is negative; give 1 to %d, or leave it out", most)
	}
	return min(cmp.Or(int(asked), usual), most), nil
}

// CheckRemark bounds what a person gives as a reason or a comment, which a record then holds.
func CheckRemark(field, text string) error {
	if len(text) > maxRemark {
		return status.Errorf(codes.InvalidArgument, "the %s takes %d bytes, and the limit is %d; shorten it", field, len(text), maxRemark)
	}
	return nil
}
