"""The review page in a real browser."""

import pytest
from pages import MARKUP, one, pointer, press, resize, until

from rosbag_tools.results import read_results
from rosbag_tools.results.review_saving import save_edit


@pytest.fixture(autouse=True)
def quiet_tab(browser):
    """A tab of its own, which does not play by itself, and in which no script fails."""
    first = browser.current_window_handle
    browser.switch_to.new_window()
    calm = {"features": [{"name": "prefers-reduced-motion", "value": "reduce"}]}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", calm)
    yield
    errors = [x["message"] for x in browser.get_log("browser") if x["source"] != "network"]
    browser.close()
    browser.switch_to.window(first)
    assert errors == []


def shows(browser, selector, text):
    until(browser, lambda: text in one(browser, selector).text)


def saved(browser, folder, message):
    """The listed events and their states, once the page has saved the edit with this message."""
    shows(browser, "#message", message)
    shows(browser, "#saved", "✓ Saved")
    return {row.label: (state, row) for row, state in read_results(folder).review().listed}


def bar(browser, text):
    return one(browser, f".mark[title^='{text}']")


def point_at(browser, selector, right_px=0):
    """The page may redraw an element between its being found and used."""

    def move():
        pointer(browser).move_to_element_with_offset(one(browser, selector), right_px, 0).perform()
        return True

    until(browser, move)


def test_the_keyboard_alone_reviews_and_corrects(browser, serve, out):
    folder = out / "drive"
    browser.get(serve(folder, "--sort=time")[1])
    shows(browser, "#event-label", "left turn")
    turn, stop, *_ = read_results(folder).events
    press(browser, "ENTER", "UP", "x")
    events = saved(browser, folder, "Rejected vehicle")
    assert events["left_turn"] == ("accepted", turn) and "vehicle" not in events
    shows(browser, "#progress-text", "2 of 4")
    press(browser, "z")
    assert saved(browser, folder, "Undone")["vehicle"][0] == "draft"
    press(browser, "y", ",", ",", "HOME", *["RIGHT"] * 5, "[")
    assert saved(browser, folder, "Moved stop")["stop"][1].start_s == round(stop.start_s + 0.5, 3)
    press(browser, *["RIGHT"] * 20, "s", "l")
    shows(browser, "#picker", "deviate")
    press(browser, "dev", "ENTER")
    events = saved(browser, folder, "Relabelled")
    assert events["deviate"][1].start_s == events["stop"][1].end_s == events["stop"][1].start_s + 2
    press(browser, "END", "i", *["RIGHT"] * 10, "e")
    shows(browser, "#picker", "merge")
    press(browser, "merge", "ENTER")
    state, merge = saved(browser, folder, "Added merge")["merge"]
    assert (state, round(merge.end_s - merge.start_s, 3)) == ("corrected", 1)
    press(browser, "w")
    shows(browser, "#picker", "All layers")
    press(browser, "ENTER")
    assert saved(browser, folder, "Reviewed all")["congestion"][0] == "accepted"
    shows(browser, "#queue-note", "All done")
    until(browser, lambda: "action.deviate (1)" in (folder / "report.html").read_text())


def test_the_pointer_alone_drags_adds_and_chooses_an_object(browser, serve, out):
    folder = out / "drive"
    browser.get(serve(folder, "--label=cause")[1])
    shows(browser, "#event-label", "congestion")
    bar(browser, "vehicle").click()
    shows(browser, "#objects", "vehicle")
    turn = read_results(folder).events[0]
    pixels_per_s = bar(browser, "left turn").rect["width"] / (turn.end_s - turn.start_s)
    picture = one(browser, "#picture")
    pointer(browser).move_to_element_with_offset(
        picture, -200, -80
    ).click_and_hold().move_by_offset(90, 60).release().perform()
    drawn = saved(browser, folder, "Chose the object")["vehicle"][1]
    assert drawn.track is None and 0 < drawn.x1 < drawn.x2 < 130
    until(browser, lambda: one(browser, ".box[data-track]").click() is None)  # It may be redrawn.
    shows(browser, "#objects", "Object: track")
    assert saved(browser, folder, "Chose")["vehicle"][1].x1 == pytest.approx(130, abs=1)
    point_at(browser, ".mark[title^='left turn'] [data-edge=end]")
    pointer(browser).click_and_hold().move_by_offset(round(2 * pixels_per_s), 0).release().perform()
    moved = saved(browser, folder, "Moved")["left_turn"][1]
    assert moved[:2] == pytest.approx((turn.start_s, turn.end_s + 2), abs=0.1)
    point_at(browser, ".mark[title^='left turn']", round(9 * pixels_per_s))
    pointer(browser).click_and_hold().move_by_offset(round(3 * pixels_per_s), 0).release().perform()
    shows(browser, "#picker", "u turn")
    browser.find_element("xpath", "//li[span='u turn']").click()
    added = saved(browser, folder, "Added")["u_turn"][1]
    assert added.end_s - added.start_s == pytest.approx(3, abs=0.1)
    assert float(picture.get_attribute("data-time")) == pytest.approx(added.end_s, abs=0.2)
    one(browser, "[data-command=undo]").click()
    assert "u_turn" not in saved(browser, folder, "Undone")
    one(browser, "[data-command=play]").click()
    until(browser, lambda: float(picture.get_attribute("data-time")) > added.end_s + 0.3)


def test_a_reload_another_writer_and_a_killed_server_lose_nothing(browser, serve, out):
    folder = out / MARKUP
    server, address = serve(out, "--label=right_turn")
    browser.get(address)
    shows(browser, "#items", MARKUP)
    shows(browser, "#event-label", "right turn")
    assert one(browser, "#route").is_displayed() and not one(browser, "#screen").is_displayed()
    press(browser, "ENTER")
    saved(browser, folder, "Accepted")
    browser.refresh()
    shows(browser, "#event-state", "accepted")
    with (folder / "events.csv").open("a") as file:
        file.write("25,27,goal,merge\n")
    shows(browser, "#bars", "merge")
    server.kill()
    server.wait()
    press(browser, "x")
    shows(browser, "#saved", "Not saved")
    browser.execute_script("onbeforeunload = null")
    browser.get(serve(out, "--port", address.split(":")[2].partition("/")[0])[1])
    assert saved(browser, folder, "").keys() == {"stop", "merge"}
    shows(browser, "#event-state", "rejected")
    assert browser.title == f"{MARKUP} · Review"
    with resize(browser, 360, 640):
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 360


def test_an_edit_of_what_another_tab_has_changed_is_refused_in_sight(browser, serve, out):
    folder = out / "drive"
    browser.get(serve(folder, "--label=stop")[1])
    shows(browser, "#event-label", "stop")
    browser.execute_script("Object.defineProperty(document, 'hidden', {value: true})")  # No polls.
    (stop,) = (mark for mark in read_results(folder).review().marks if mark.row.label == "stop")
    save_edit(folder, [stop], [stop._replace(state="accepted")])
    press(browser, "x")
    shows(browser, "#message", "changed elsewhere")
    shows(browser, "#event-state", "accepted")
    assert not one(browser, "[data-command=undo]").is_enabled()
