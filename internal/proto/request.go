package proto

import "bytes"

// CutParse splits the body of a Parse. The definition is all after the name: the text, a NUL and the parameter types.
func CutParse(body []byte) (name, text, definition []byte, ok bool) {
	name, definition, ok = CutString(body)
	if ok {
		text, _, ok = CutString(definition)
	}
	return name, text, definition, ok
}

// CutBind splits the body of a Bind. The tail holds the formats and the values.
func CutBind(body []byte) (portal, statement, tail []byte, ok bool) {
	portal, tail, ok = CutString(body)
	if ok {
		statement, tail, ok = CutString(tail)
	}
	return portal, statement, tail, ok
}

// CutTarget splits the body of a Describe or a Close. The kind is Statement or Portal.
func CutTarget(body []byte) (kind byte, name []byte, ok bool) {
	if len(body) < 2 || bytes.IndexByte(body[1:], 0) != len(body)-2 {
		return 0, nil, false
	}
	return body[0], body[1 : len(body)-1], true
}

// BindAs adds the start of a client's Bind, with another name for its statement. The caller adds the returned tail.
func (o *Output) BindAs(bind Frame, name string) (tail []byte) {
	portal, statement, tail, _ := CutBind(bind.Body())
	o.Header(Bind, bind.Size-HeaderSize-len(statement)+len(name))
	o.Copy(bind.Body()[:len(portal)+1])
	o.Text(name)
	o.Text("\x00")
	return tail
}
