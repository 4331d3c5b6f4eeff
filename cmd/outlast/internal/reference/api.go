package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/outlast-run/outlast/internal/manifest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

type (
	message = protoreflect.MessageDescriptor
	field   = protoreflect.FieldDescriptor
)

var (
	definition  = (*outlastv1.Definition)(nil).ProtoReflect().Descriptor()
	agentConfig = (*outlastv1.AgentConfig)(nil).ProtoReflect().Descriptor()
	secret      = (*outlastv1.Value)(nil).ProtoReflect().Descriptor()
	kindEnum    = outlastv1.DefinitionKind(0).Descriptor()
)

// api has the protos with their comments, which the generated code leaves out.
type api struct{ files *protoregistry.Files }

func readAPI(image io.Reader) (api, error) {
	data, err := io.ReadAll(image)
	if err != nil {
		return api{}, err
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(data, &set); err != nil {
		return api{}, fmt.Errorf("standard input is not the output of `buf build -o -`: %w", err)
	}
	files, err := protodesc.NewFiles(&set)
	return api{files}, err
}

func (a api) comment(d protoreflect.Descriptor) string {
	found, err := a.files.FindDescriptorByName(d.FullName())
	if err != nil {
		panic(fmt.Errorf("%s: %w", d.FullName(), err))
	}
	return strings.Join(strings.Fields(found.ParentFile().SourceLocations().ByDescriptor(found).LeadingComments), " ")
}

// kinds returns the message of each kind of definition.
func kinds() (all []message) {
	specs := definition.Oneofs().ByName("spec").Fields()
	for i := range specs.Len() {
		all = append(all, specs.Get(i).Message())
	}
	return all
}

// withParts returns the messages, each followed by those that first appear within it.
func withParts(messages ...message) (all []message) {
	var add func(message)
	add = func(m message) {
		if m == nil || slices.Contains(all, m) {
			return
		}
		all = append(all, m)
		for _, f := range manifest.FieldsOf(m) {
			add(itemOf(f).Message())
		}
	}
	for _, m := range messages {
		add(m)
	}
	return all
}

// itemOf describes one value of a field, be that a map or not.
func itemOf(f field) field {
	if f.IsMap() {
		return f.MapValue()
	}
	return f
}

// valuesOf leaves out the first, which only stands for "unset".
func valuesOf(enum protoreflect.EnumDescriptor) (values []protoreflect.EnumValueDescriptor) {
	for i := 1; i < enum.Values().Len(); i++ {
		values = append(values, enum.Values().Get(i))
	}
	return values
}

// wordFor gives a value as a manifest writes it.
func wordFor(value protoreflect.EnumValueDescriptor) string {
	if value.Parent() == kindEnum {
		return manifest.KindName(outlastv1.DefinitionKind(value.Number()))
	}
	return string(value.Name())
}
