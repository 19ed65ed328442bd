//go:build compat

package compat

import (
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/hyrax-data/hyrax/compat/harness"
	_ "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	_ "github.com/hyrax-data/hyrax/internal/rpc/rpcpb"
	_ "github.com/hyrax-data/hyrax/internal/yarn/history/historypb"
)

// apacheProtos are the generated classes that hold the messages that Hyrax mirrors.
var apacheProtos = []string{
	"org.apache.hadoop.ipc.protobuf.RpcHeaderProtos",
	"org.apache.hadoop.ipc.protobuf.IpcConnectionContextProtos",
	"org.apache.hadoop.ipc.protobuf.ProtobufRpcEngine2Protos",
	"org.apache.hadoop.hdfs.protocol.proto.ClientNamenodeProtocolProtos",
	"org.apache.hadoop.hdfs.protocol.proto.ClientDatanodeProtocolProtos",
	"org.apache.hadoop.hdfs.protocol.proto.DataTransferProtos",
	"org.apache.hadoop.ha.proto.HAServiceProtocolProtos",
	"org.apache.hadoop.yarn.proto.YarnServiceProtos",
	"org.apache.hadoop.yarn.proto.YarnSecurityTokenProtos",
	"org.apache.hadoop.mapreduce.v2.proto.MRServiceProtos",
}

type protoScope interface {
	Messages() protoreflect.MessageDescriptors
	Enums() protoreflect.EnumDescriptors
}

// eachType visits the messages and enums of a scope, by their names within their package.
func eachType(scope protoScope, visit func(name string, d protoreflect.Descriptor)) {
	named := func(d protoreflect.Descriptor) {
		visit(strings.TrimPrefix(string(d.FullName()), string(d.ParentFile().Package())+"."), d)
	}
	for i := range scope.Enums().Len() {
		named(scope.Enums().Get(i))
	}
	for i := range scope.Messages().Len() {
		named(scope.Messages().Get(i))
		eachType(scope.Messages().Get(i), visit)
	}
}

func apacheTypes(t *testing.T) map[string]protoreflect.Descriptor {
	out := filepath.Join(t.TempDir(), "descriptors")
	noServer := &harness.Server{ConfDir: t.TempDir()}
	run(t, noServer.Hadoop(append([]string{hdfsFixture("WireFields.java"), out}, apacheProtos...)...))
	var set descriptorpb.FileDescriptorSet
	succeed(t, proto.Unmarshal([]byte(readText(t, out)), &set))
	files, err := protodesc.NewFiles(&set)
	succeed(t, err)
	types := map[string]protoreflect.Descriptor{}
	files.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		eachType(file, func(name string, d protoreflect.Descriptor) { types[name] = d })
		return true
	})
	return types
}

func TestWireMessagesMatchApache(t *testing.T) {
	theirs, checked := apacheTypes(t), 0
	for _, pkg := range []protoreflect.FullName{"hyrax.rpc", "hyrax.hdfs", "hyrax.yarn", "hyrax.mapreduce"} {
		protoregistry.GlobalFiles.RangeFilesByPackage(pkg, func(file protoreflect.FileDescriptor) bool {
			eachType(file, func(name string, ours protoreflect.Descriptor) {
				switch checked++; apache := theirs[name].(type) {
				case protoreflect.MessageDescriptor:
					compareMessages(t, ours.(protoreflect.MessageDescriptor), apache)
				case protoreflect.EnumDescriptor:
					compareEnums(t, ours.(protoreflect.EnumDescriptor), apache)
				default:
					t.Errorf("Apache has no %s", name)
				}
			})
			return true
		})
	}
	if checked < 100 {
		t.Errorf("only %d types were found to check", checked)
	}
}

// fieldShape is all that must agree for a field to mean the same on both sides.
type fieldShape struct {
	Number        protoreflect.FieldNumber
	Kind          protoreflect.Kind
	Cardinality   protoreflect.Cardinality
	Packed        bool
	Type, Default string
}

func shapeOf(f protoreflect.FieldDescriptor) fieldShape {
	shape := fieldShape{Number: f.Number(), Kind: f.Kind(), Cardinality: f.Cardinality(), Packed: f.IsPacked()}
	if f.Message() != nil {
		shape.Type = string(f.Message().Name())
	} else if !f.IsList() {
		shape.Default = f.Default().String()
	}
	if f.Enum() != nil {
		shape.Type = string(f.Enum().Name())
	}
	return shape
}

func compareMessages(t *testing.T, ours, apache protoreflect.MessageDescriptor) {
	for i := range ours.Fields().Len() {
		field := ours.Fields().Get(i)
		if theirs := apache.Fields().ByName(field.Name()); theirs == nil {
			t.Errorf("Apache has no %s", field.FullName())
		} else if shapeOf(field) != shapeOf(theirs) {
			t.Errorf("%s is %+v, and Apache's is %+v", field.FullName(), shapeOf(field), shapeOf(theirs))
		}
	}
	if ours.Name() == "FileEncryptionInfoProto" {
		return // it is only ever read
	}
	for i := range apache.RequiredNumbers().Len() {
		if number := apache.RequiredNumbers().Get(i); ours.Fields().ByNumber(number) == nil {
			t.Errorf("%s lacks the required field %s", ours.FullName(), apache.Fields().ByNumber(number).Name())
		}
	}
}

func compareEnums(t *testing.T, ours, apache protoreflect.EnumDescriptor) {
	for i := range ours.Values().Len() {
		value := ours.Values().Get(i)
		if theirs := apache.Values().ByName(value.Name()); theirs == nil || theirs.Number() != value.Number() {
			t.Errorf("%s is %d, and Apache's is %v", value.FullName(), value.Number(), theirs)
		}
	}
}
