package hdfspb

import "strings"

// NamedXAttr returns the attribute with a full name, such as user.origin, or nil if that starts with no known prefix and a dot.
func NamedXAttr(fullName string) *XAttrProto {
	prefix, name, dotted := strings.Cut(fullName, ".")
	namespace, known := XAttrProto_XAttrNamespaceProto_value[strings.ToUpper(prefix)]
	if !dotted || !known {
		return nil
	}
	return &XAttrProto{Namespace: new(XAttrProto_XAttrNamespaceProto(namespace)), Name: &name}
}

// FullName reverses NamedXAttr.
func (x *XAttrProto) FullName() string {
	return strings.ToLower(x.GetNamespace().String()) + "." + x.GetName()
}
