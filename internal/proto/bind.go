package proto

import "encoding/binary"

// BindText adds a Bind of the unnamed portal to a statement that has two text parameters. With null, the second is NULL.
func (o *Output) BindText(statement, first, second string, null bool) {
	const noFormats, twoValues = "\x00\x00", "\x00\x02"
	secondSize := int32(len(second))
	if null {
		second, secondSize = "", -1
	}
	o.Header(Bind, 1+len(statement)+1+2+2+4+len(first)+4+len(second)+2)
	o.own = append(append(append(o.own, 0), statement...), "\x00"+noFormats+twoValues...)
	o.own = append(binary.BigEndian.AppendUint32(o.own, uint32(len(first))), first...)
	o.own = append(binary.BigEndian.AppendUint32(o.own, uint32(secondSize)), second...)
	o.own = append(o.own, noFormats...)
}
