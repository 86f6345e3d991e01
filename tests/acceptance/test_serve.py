import httpx


def test_the_admin_is_served_with_its_styles(stack):
    page = httpx.get(stack.url, follow_redirects=True, trust_env=False)
    styles = httpx.get(f"{stack.url}/static/admin/css/base.css", trust_env=False)

    assert page.url.path == "/admin/login/"
    assert "/static/admin/css/base.css" in page.text
    assert styles.headers["Content-Type"].startswith("text/css")


def test_a_port_in_use_gets_a_clear_message(stack):
    result = stack.manage("serve", f"--port={stack.port}", check=False, timeout=60)

    assert result.returncode == 1
    assert f"Port {stack.port} is in use" in result.stderr
