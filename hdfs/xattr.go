package hdfs

import (
	"fmt"
	"io/fs"

	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
)

// An XAttr is an extended attribute. Its name starts with user., trusted., security., system. or raw.
type XAttr struct {
	Name  string
	Value []byte
}

// XAttrMode says whether [Client.SetXAttr] may create an attribute, replace one, or both.
type XAttrMode uint32

// The modes. Zero allows both.
const (
	XAttrCreate  = XAttrMode(hdfspb.XAttrSetFlagProto_XATTR_CREATE)
	XAttrReplace = XAttrMode(hdfspb.XAttrSetFlagProto_XATTR_REPLACE)
)

// SetXAttr sets an extended attribute.
func (c *Client) SetXAttr(name string, attribute XAttr, mode XAttrMode) error {
	wire, err := xattrProto(attribute)
	if err != nil {
		return pathError("setxattr", name, err)
	}
	if mode == 0 {
		mode = XAttrCreate | XAttrReplace
	}
	_, err = call(c, "setxattr", name, hdfspb.SetXAttr, func(abs *string) *hdfspb.SetXAttrRequestProto {
		return &hdfspb.SetXAttrRequestProto{Src: abs, XAttr: wire, Flag: new(uint32(mode))}
	})
	return err
}

// XAttrs returns the named extended attributes, which must exist. With none named, it returns all that the user may see.
func (c *Client) XAttrs(name string, attributes ...string) ([]XAttr, error) {
	var wanted []*hdfspb.XAttrProto
	for _, attribute := range attributes {
		wire, err := xattrProto(XAttr{Name: attribute})
		if err != nil {
			return nil, pathError("getxattr", name, err)
		}
		wanted = append(wanted, wire)
	}
	response, err := call(c, "getxattr", name, hdfspb.GetXAttrs, func(abs *string) *hdfspb.GetXAttrsRequestProto {
		return &hdfspb.GetXAttrsRequestProto{Src: abs, XAttrs: wanted}
	})
	var found []XAttr
	for _, wire := range response.GetXAttrs() {
		found = append(found, XAttr{Name: wire.FullName(), Value: wire.GetValue()})
	}
	return found, err
}

// ListXAttrs returns the names of the extended attributes that the user may see.
func (c *Client) ListXAttrs(name string) ([]string, error) {
	response, err := call(c, "listxattr", name, hdfspb.ListXAttrs, func(abs *string) *hdfspb.ListXAttrsRequestProto {
		return &hdfspb.ListXAttrsRequestProto{Src: abs}
	})
	var names []string
	for _, wire := range response.GetXAttrs() {
		names = append(names, wire.FullName())
	}
	return names, err
}

// RemoveXAttr removes an extended attribute, which must exist.
func (c *Client) RemoveXAttr(name, attribute string) error {
	wire, err := xattrProto(XAttr{Name: attribute})
	if err != nil {
		return pathError("removexattr", name, err)
	}
	_, err = call(c, "removexattr", name, hdfspb.RemoveXAttr, func(abs *string) *hdfspb.RemoveXAttrRequestProto {
		return &hdfspb.RemoveXAttrRequestProto{Src: abs, XAttr: wire}
	})
	return err
}

func xattrProto(attribute XAttr) (*hdfspb.XAttrProto, error) {
	wire := hdfspb.NamedXAttr(attribute.Name)
	if wire.GetName() == "" {
		return nil, fmt.Errorf("%w: an attribute's name is user., trusted., security., system. or raw. and then more, unlike %.100q", fs.ErrInvalid, attribute.Name)
	}
	wire.Value = attribute.Value
	return wire, nil
}
