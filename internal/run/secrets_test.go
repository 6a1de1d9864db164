package run

import (
	"testing"

	"credd/internal/credential"
	"credd/internal/credfile/jsondoc"
)

func FuzzSecretVariable(f *testing.F) {
	f.Add("A=/kv/app/#outer.inner", `{"outer":{"inner":"x"}}`)
	f.Add("A=kv/app#.", `{"":{"":{}}}`)
	f.Fuzz(func(t *testing.T, flag, secret string) {
		v, err := ParseSecretVariable(flag)
		if err != nil {
			return
		}
		again, err := ParseSecretVariable(v.Name + "=" + v.Path + "#" + v.Field)
		if err != nil || again != v {
			t.Errorf("%v was read again as %v, %v", v, again, err)
		}
		value, err := v.valueIn(jsondoc.Split(credential.NewSecret(secret)))
		if value.IsSet() == (err != nil) {
			t.Errorf("want a value or an error, and the error is %v", err)
		}
	})
}
