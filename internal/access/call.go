package access

import (
	"context"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const rightsHeader = "outlast-rights-bin"

// rightsKey spares a service in the gateway's own process from decoding the header.
type rightsKey struct{}

// With follows rpc.WithCaller, and says what that caller may do.
func With(ctx context.Context, r *Rights) context.Context {
	return metadata.AppendToOutgoingContext(context.WithValue(ctx, rightsKey{}, r), rightsHeader, r.header())
}

// Of returns the rights of the call being served. A call that brings none has Nobody's.
func Of(ctx context.Context) *Rights {
	if r, ok := ctx.Value(rightsKey{}).(*Rights); ok {
		return r
	}
	sent := &clusterv1.Rights{}
	if values := metadata.ValueFromIncomingContext(ctx, rightsHeader); len(values) != 1 || proto.Unmarshal([]byte(values[0]), sent) != nil {
		return Nobody
	}
	r := &Rights{superuser: sent.Superuser, auditor: sent.SystemAuditor, held: map[record.Ref]roles{}}
	for _, holding := range sent.Holdings {
		for _, name := range holding.Names {
			r.held[record.Ref{Kind: holding.Kind, Organization: holding.Organization, Name: name}] = roles(holding.Roles)
		}
	}
	return r
}

// header takes little more than the names of the definitions on which roles are held.
func (r *Rights) header() string {
	r.encode.Do(func() {
		type alike struct {
			held         roles
			kind         outlastv1.DefinitionKind
			organization string
		}
		sent, holdings := &clusterv1.Rights{Superuser: r.superuser, SystemAuditor: r.auditor}, map[alike]*clusterv1.Holding{}
		for ref, held := range r.held {
			key := alike{held, ref.Kind, ref.Organization}
			if holdings[key] == nil {
				holdings[key] = &clusterv1.Holding{Roles: uint32(held), Kind: ref.Kind, Organization: ref.Organization}
				sent.Holdings = append(sent.Holdings, holdings[key])
			}
			holdings[key].Names = append(holdings[key].Names, ref.Name)
		}
		// Only a name that is not UTF-8 could fail, and none is stored. What is left would allow less.
		data, _ := proto.Marshal(sent)
		r.encoded = string(data)
	})
	return r.encoded
}
